import { describe, expect, test } from '@jest/globals';
import { check } from './checker.js';
import type { History, Hold } from './history.js';

function hold(from: number, until: number, token: number, more: Partial<Hold> = {}): Hold {
  return { worker: 0, job: 'job', mode: 'write', tokens: { k: token }, from, until, end: 'left', ...more };
}

function found(history: Partial<History>) {
  return check({ holds: [], writes: [], demands: [], uptimes: [], faults: [], ...history }, 100).map(({ kind }) => kind);
}

const read = { mode: 'read' } as const;
const permit = { limit: 2 };
const resumes = (token: number) => ({ resumes: { k: token } });

describe('the checker', () => {
  test.each<[string, Hold[]]>([
    ['holders that take turns', [hold(5, 9, 2), hold(0, 5, 1)]],
    ['an entry after the holder was told', [hold(0, 3, 1, { end: 'told' }), hold(4, 9, 2)]],
    ['a late entry that is told at once', [hold(0, 9, 2), hold(4, 4, 1, { end: 'stale' })]],
    ['readers together, in any order of tokens', [hold(0, 9, 2, read), hold(1, 9, 1, read), hold(9, 10, 3)]],
    ['a semaphore at its limit', [hold(0, 9, 1, permit), hold(1, 4, 2, permit), hold(5, 9, 3, permit)]],
    ['weights that fill the limit', [hold(0, 9, 2, { limit: 5, permits: 3 }), hold(1, 9, 1, { limit: 5, permits: 2 })]],
    ['two limits, within the smaller', [hold(0, 9, 1, permit), hold(1, 9, 2, { limit: 4 })]],
    ['a lock that is handed on twice', [hold(0, 1, 1), hold(2, 3, 2, resumes(1)), hold(4, 5, 3, resumes(2))]],
    ['an entry after a cooldown', [hold(0, 1, 1, { cooldown: 50 }), hold(51, 52, 2)]],
    ['holders of different keys', [hold(0, 9, 2), hold(1, 9, 0, { tokens: { other: 1 } })]],
  ])('accepts %s', (_, holds) => expect(found({ holds })).toEqual([]));

  test.each<[string, Hold[]]>([
    ['two writers', [hold(0, 5, 1), hold(4, 9, 2)]],
    ['a holder that was told too late', [hold(0, 5, 1, { end: 'told' }), hold(4, 9, 2)]],
    ['a holder that was killed later', [hold(0, 5, 1, { end: 'open' }), hold(4, 9, 2)]],
    ['a reader beside a writer', [hold(0, 5, 1), hold(4, 9, 2, read)]],
    ['a writer beside the earlier of two readers', [hold(0, 9, 1, read), hold(1, 2, 2, read), hold(4, 5, 3)]],
    ['a semaphore over its limit', [hold(0, 9, 1, permit), hold(1, 9, 2, permit), hold(2, 9, 3, permit)]],
    ['weights over the limit', [hold(0, 9, 1, { limit: 5, permits: 3 }), hold(1, 9, 2, { limit: 5, permits: 3 })]],
    ["two limits, over a holder's", [hold(0, 9, 1, permit), hold(1, 9, 2, { limit: 4, permits: 2 })]],
    ['one of several keys', [hold(0, 5, 1), hold(4, 9, 0, { tokens: { other: 1, k: 2 } })]],
  ])('finds the overlap of %s', (_, holds) => expect(found({ holds })).toEqual(['overlap']));

  test.each<[string, Hold[]]>([
    ['falls', [hold(0, 1, 2), hold(2, 3, 1)]],
    ['repeats', [hold(0, 1, 2), hold(2, 3, 2)]],
    ["is below an earlier reader's", [hold(0, 1, 5, read), hold(0, 1, 3, read), hold(2, 3, 4)]],
    ["is a reader's, and below an earlier writer's", [hold(0, 1, 5), hold(2, 3, 4, read)]],
  ])('finds a token that %s', (_, holds) => expect(found({ holds })).toEqual(['falling token']));

  test.each<[string, string, Hold[]]>([
    ['repeated token', 'two permits with one token', [hold(0, 1, 1, permit), hold(2, 3, 1, permit)]],
    ['bad resume', 'a receipt that works twice', [hold(0, 1, 1), hold(2, 3, 2, resumes(1)), hold(4, 5, 3, resumes(1))]],
    ['bad resume', 'a receipt that revives', [hold(0, 1, 1), hold(2, 3, 2), hold(4, 5, 3, resumes(1))]],
    ['cooldown cut short', 'an early entry', [hold(0, 1, 1, { cooldown: 50 }), hold(40, 41, 2)]],
  ])('finds a %s in %s', (kind, _, holds) => expect(found({ holds })).toEqual([kind]));

  test('finds an outage at the start, in the middle and at the end of an uptime', () => {
    const uptimes = [{ fault: 'fault', from: 100, until: 130, limit: 10, jobs: ['job'] }];
    const enteredAt = (...times: number[]) => found({ uptimes, holds: times.map((at) => hold(at, at, at)) });
    expect(enteredAt(0, 110, 120, 500)).toEqual([]);
    for (const times of [[111, 120], [109, 120], [110, 119], []]) expect(enteredAt(...times)).toEqual(['outage']);
  });

  test('finds an update that was written over', () => {
    const writes = (...values: number[]) => values.map((value) => ({ key: 'k', token: 1, value }));
    expect(found({ writes: writes(1, 2, 3) })).toEqual([]);
    expect(found({ writes: writes(1, 2, 2, 3) })).toEqual(['lost update']);
  });

  test('finds a stall unless every worker enters in time after a demand', () => {
    const demands = [{ fault: 'fault', since: 10, workers: [0, 1], jobs: ['job'] }];
    const withSecondAt = (at: number) => [hold(20, 21, 0, { tokens: { a: 1 } }), hold(at, at, 1, { worker: 1 })];
    expect(found({ demands, holds: withSecondAt(110) })).toEqual([]);
    expect(found({ demands, holds: withSecondAt(111) })).toEqual(['stall']);
    expect(found({ demands, holds: withSecondAt(9) })).toEqual(['stall']);
  });
});
