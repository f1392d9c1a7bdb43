import { hostname } from 'node:os';
import { expect, test } from '@jest/globals';
import { type LockBusyError, LockUsageError } from 'nestjs-redis-lock';
import { waitFor } from '../../support/wait-for.js';
import { freshKey, type Site } from '../site.js';

export function holders(site: Site): void {
  const listed = async (start: string): Promise<string[]> => {
    const keys = [];
    for await (const { key } of site.c.locks.list(start)) keys.push(key);
    return keys.sort();
  };

  test.concurrent.each(['import 42', ';p=9/9;c=1 #1 %zz\nh w 1 1 x', '𝒳'.repeat(200)])('the label %j is kept as text', async (label) => {
    const key = freshKey();
    await using lock = await site.a.locks.acquire(key, { label });
    await lock.extend('20s');
    expect((await site.b.locks.inspect(key)).holders).toMatchObject([{ label, mode: 'write' }]);
    for (const { locks } of [site.a, site.b]) {
      const error: LockBusyError = await locks.acquire(key, { wait: 0 }).catch((reason) => reason);
      expect(error.holder).toEqual({ host: hostname(), pid: process.pid, label });
      expect(error.message).not.toContain('\n');
      if (locks === site.b.locks) expect(error.message).toContain(`${JSON.stringify(label)}, pid ${process.pid}`);
    }
  });

  test.concurrent('a label of more than 200 characters is refused', async () => {
    await expect(site.a.locks.acquire(freshKey(), { label: 'x'.repeat(201) })).rejects.toThrow(/label.*200/);
  });

  test.concurrent('@Locked labels a lock with its method', async () => {
    const key = freshKey();
    const info = await site.a.decorated.read(key, () => site.b.locks.inspect(key));
    expect(info).toMatchObject({ holders: [{ label: 'Decorated.read', mode: 'read' }] });
  });

  test.concurrent('after a local pass, the label is the new holder’s', async () => {
    const [key, { locks }] = [freshKey(), site.a];
    const [, next] = await Promise.all([locks.withLock(key, { label: 'first' }, () => {}), locks.acquire(key, { label: 'second' })]);
    await using _held = next;
    await waitFor(async () => (await site.b.locks.inspect(key)).holders[0]!.label === 'second');
  });

  test.concurrent('heldFor runs from the grant, through renewals', async () => {
    const [key, start] = [freshKey(), performance.now()];
    await using lock = await site.a.locks.acquire(key);
    await waitFor(async () => (await site.b.locks.inspect(key)).holders[0]!.heldFor > 200);
    await lock.extend('20s');
    const { heldFor } = (await site.b.locks.inspect(key)).holders[0]!;
    expect(heldFor).toBeGreaterThan(200);
    expect(heldFor).toBeLessThanOrEqual(performance.now() - start + 1);
  });

  test.concurrent('a busy error names the locks that the caller holds', async () => {
    const [wanted, own] = [freshKey(), freshKey()];
    await using _rival = await site.b.locks.acquire(wanted);
    const attempt = site.a.locks.withLock(own, () => site.a.locks.withLock(wanted, { wait: 0 }, () => {}));
    await expect(attempt).rejects.toThrow(`The caller holds "${own}"`);
  });

  test.concurrent('list gives each key that begins with the text once, as inspect shows it', async () => {
    const stem = freshKey();
    const keys = Array.from({ length: 40 }, (_, index) => freshKey(`${stem}[a-z]*?\\${index}`));
    await using _decoy = await site.b.locks.acquire(freshKey(`${stem}abc`));
    const lock = await site.a.locks.acquire(keys, { label: 'batch' });
    expect(await listed(`${stem}[a-z]*?\\`)).toEqual(keys.toSorted());
    expect(await listed(`${stem}*`)).toEqual([]);
    for await (const info of site.c.locks.list(keys[7])) {
      expect(info).toMatchObject({ key: keys[7], foreign: false, waiting: 0, holders: [{ label: 'batch', token: lock.tokenOf(keys[7]!) }] });
    }
    expect((await listed('')).filter((key) => key.startsWith(stem) || key.includes('__roster__'))).toHaveLength(41);
    await lock.release();
    await waitFor(async () => (await listed(stem)).length === 1);
  });

  test.concurrent('list refuses what is not text', async () => {
    await expect(listed(/x/ as never)).rejects.toBeInstanceOf(LockUsageError);
  });
}
