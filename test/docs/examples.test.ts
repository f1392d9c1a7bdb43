import { readdirSync, readFileSync } from 'node:fs';
import { resolve } from 'node:path';
import ts from 'typescript';

const IMPORTS = {
  '@nestjs/common': 'Body Controller Get GoneException Injectable Module OnApplicationBootstrap Param Post',
  '@nestjs/schedule': 'Cron',
  'nestjs-redis-lock': 'Locked LockHealthIndicator LockService LockStore RedisLockModule',
};

const manual = readdirSync('docs').flatMap((name) => (name.endsWith('.md') ? [`docs/${name}`] : []));
const pages = ['README.md', 'CHANGELOG.md', ...manual];

const examples = pages.flatMap((page) =>
  [...readFileSync(page, 'utf8').matchAll(/^```ts\n(.*?)^```/gms)].map(([, code], index) => [`${page}.${index}`, code]),
);

/** Adds the imports that an example leaves out. */
function complete(code) {
  const imports = Object.entries(IMPORTS)
    .filter(([from]) => !code.includes(`from '${from}'`))
    .map(([from, names]) => `import { ${names.replaceAll(' ', ', ')} } from '${from}';`);
  return `${code}\n${imports.join('\n')}`;
}

function compile(sources) {
  const files = new Map(sources.map(([name, code]) => [resolve(`${name}.ts`), complete(code)]));
  const { config } = ts.readConfigFile('tsconfig.json', ts.sys.readFile);
  const { options } = ts.parseJsonConfigFileContent(config, ts.sys, resolve('.'));
  const host = ts.createCompilerHost(options);
  host.readFile = (path) => files.get(path) ?? ts.sys.readFile(path);
  const program = ts.createProgram([...files.keys(), resolve('test/docs/fixtures/surroundings.ts')], options, host);
  return [...files.keys()]
    .map((path) => program.getSourceFile(path))
    .flatMap((file) => [...program.getSyntacticDiagnostics(file), ...program.getSemanticDiagnostics(file)])
    .map((diagnostic) => ts.formatDiagnostic(diagnostic, host).trim());
}

test("the docs' TypeScript examples compile, and a wrong one would not", () => {
  expect(examples.length).toBeGreaterThan(10);
  const errors = compile([...examples, ['wrong', "await locks.acquire('k', { tll: 5 });"]]);
  expect(errors).toEqual([expect.stringMatching(/^wrong\.ts.*'tll'/)]);
}, 120_000);

test('every link between the pages leads to a file and a heading', () => {
  const links = pages.flatMap((page) =>
    [...readFileSync(page, 'utf8').matchAll(/]\((?!https?:)([^)#]*)(?:#([^)]*))?\)/g)].map(([, path, anchor]) => ({
      target: path ? resolve(page, '..', path) : page,
      anchor,
    })),
  );
  expect(links.length).toBeGreaterThan(10);
  for (const { target, anchor } of links) {
    const headings = [...readFileSync(target, 'utf8').matchAll(/^#+ (.*)/gm)];
    const anchors = headings.map(([, text]) => text.toLowerCase().replace(/[^\w -]/g, '').replaceAll(' ', '-'));
    if (anchor) expect(anchors).toContain(anchor);
  }
});

test('the README links to every page of the manual', () => {
  const readme = readFileSync('README.md', 'utf8');
  expect(manual.filter((page) => !readme.includes(`](${page})`))).toEqual([]);
});
