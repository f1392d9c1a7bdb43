import { readdirSync, readFileSync } from 'node:fs';

const read = (path) => readFileSync(path, 'utf8');
const matches = (text, pattern) => [...text.matchAll(pattern)].map(([, first]) => first);

const library = readdirSync('lib', { recursive: true, encoding: 'utf8' })
  .filter((name) => name.endsWith('.ts'))
  .map((name) => read(`lib/${name}`))
  .join('\n');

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

test('every message that the page for trouble quotes is in the library', () => {
  const fragments = matches(read('docs/troubleshooting.md'), /^\| (`.+?) \|/gm)
    .flatMap((cell) => matches(cell, /`(.+?)`/g))
    .flatMap((message) => message.split('…'));

  expect(fragments.length).toBeGreaterThan(100);
  expect(fragments.filter((fragment) => !library.includes(fragment.trim()))).toEqual([]);
});
