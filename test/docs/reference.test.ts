import { readdirSync, readFileSync } from 'node:fs';
import ts from 'typescript';

const read = (path) => readFileSync(path, 'utf8');
const matches = (text, pattern) => [...text.matchAll(pattern)].map(([, first]) => first);

const sources = readdirSync('lib', { recursive: true, encoding: 'utf8' })
  .filter((name) => name.endsWith('.ts'))
  .map((name) => read(`lib/${name}`));
const library = sources.join('\n');

test('the API page names every export, option and method', () => {
  const exported = ['index', 'testing', 'otel']
    .flatMap((entry) => matches(read(`lib/${entry}.ts`), /{([^}]+)}/g))
    .flatMap((list) => matches(list, /(\w+)\s*(?:,|$)/g));
  const members = ['LockOptions', 'LockSettings', 'StoreOptions', 'RedisLockOptions', 'LockedOptions', 'LockHandle', 'LockManager']
    .map((type) => new RegExp(`^export (?:interface|class) ${type}\\b.*?^}`, 'ms').exec(library)![0])
    .flatMap((body) => matches(body, /^ {2}(?:readonly |async )?(?!constructor)([\w$]+)[?:(<]/gm));
  const documented = new Set(matches(read('docs/api.md'), /`(?:new )?([\w$]+)/g));

  expect([...exported, ...members]).toEqual(expect.arrayContaining(['ManualClock', 'cooldown', 'resume']));
  expect([...exported, ...members].filter((name) => !documented.has(name))).toEqual([]);
});

const trouble = read('docs/troubleshooting.md');

/** The messages in the first column of each table, and the openings such as `is busy:`, each as its fixed parts. */
const quoted = matches(trouble, /^\| (`.+?) \|/gm)
  .flatMap((cell) => matches(cell, /`(.+?)`/g))
  .concat(matches(trouble, /`([a-z ]+:)`/g))
  .map((message) => message.split('…').map((part) => part.trim()));

/** The source text of each message that is written out where an error is made or a line is logged. */
function messagesIn(source) {
  const messages = [];
  const visit = (node) => {
    const reports = (ts.isNewExpression(node) || ts.isCallExpression(node)) && /(Error|\.warn|\.error|warnOnce)$/.test(node.expression.getText());
    const text = reports ? node.arguments?.[0]?.getText() : undefined;
    if (/^['"`].*\w \w/s.test(text ?? '')) messages.push(text);
    ts.forEachChild(node, visit);
  };
  visit(ts.createSourceFile('source.ts', source, ts.ScriptTarget.Latest, true));
  return messages;
}

test('every message that the page for trouble quotes is in the library', () => {
  expect(quoted.length).toBeGreaterThan(100);
  expect(quoted.flat().filter((part) => !library.includes(part))).toEqual([]);
});

test('the page for trouble quotes every error and log line that the library writes out', () => {
  // A rollback's error only tells the core that the work has failed, and reaches no caller.
  const messages = sources.flatMap(messagesIn).filter((message) => !message.includes('was rolled back'));
  expect(messages.length).toBeGreaterThan(60);
  expect(messages.filter((message) => !quoted.some((parts) => parts.every((part) => message.includes(part))))).toEqual([]);
});

test('the page on the architecture names only files and folders that exist, and every test command', () => {
  const page = read('docs/architecture.md');
  const tree = ['lib', 'test'].flatMap((root) => readdirSync(root, { recursive: true, encoding: 'utf8' }).map((name) => `/${root}/${name}/`));
  const paths = matches(page, /`([a-z-]+(?:\/[a-z./-]*[a-z]|\.ts))\/?`/g);
  expect(paths.length).toBeGreaterThan(15);
  expect(paths.filter((path) => !tree.some((entry) => entry.endsWith(`/${path}/`)))).toEqual([]);

  const commands = Object.keys(JSON.parse(read('package.json')).scripts).filter((name) => name.startsWith('test:'));
  expect(commands.filter((name) => !page.includes(`npm run ${name}`))).toEqual([]);
});
