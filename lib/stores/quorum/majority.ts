import { clearTimeout, setTimeout } from 'node:timers';
import { majorityOf } from './tally.js';

/** The results of at least a majority, and of the others that come within `patience` milliseconds after it. */
export function fromMajority<T>(requests: readonly Promise<T>[], patience: number): Promise<T[]> {
  const majority = majorityOf(requests.length);
  const results: T[] = [];
  let failures = 0;
  let timer: NodeJS.Timeout | undefined;
  return new Promise<T[]>((resolve, reject) => {
    const finish = (): void => resolve([...results]);
    const counted = requests.map((request) =>
      request.then(
        (result) => void (results.push(result) === majority && (timer = setTimeout(finish, patience))),
        (error: Error) => {
          if (++failures <= requests.length - majority) return;
          reject(
            new Error(`fewer than ${majority} of the quorum's ${requests.length} nodes are usable: ${error.message}`),
          );
        },
      ),
    );
    void Promise.all(counted).then(finish);
  }).finally(() => clearTimeout(timer));
}
