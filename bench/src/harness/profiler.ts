import { mkdir, writeFile } from 'node:fs/promises';
import type { Profiler } from 'node:inspector';
import { Session } from 'node:inspector/promises';
import { basename, dirname } from 'node:path';

const LISTED = 25;
const session = new Session();

/** The functions with the most time of their own, as shares of the time that the process was not idle. */
function hottest({ nodes }: Profiler.Profile): string[] {
  const hits = new Map<string, number>();
  let total = 0;
  for (const { callFrame, hitCount = 0 } of nodes) {
    if (callFrame.functionName === '(idle)') continue;
    const place = callFrame.url && `${basename(callFrame.url)}:${callFrame.lineNumber + 1}`;
    const name = `${callFrame.functionName || '(anonymous)'} ${place}`;
    hits.set(name, (hits.get(name) ?? 0) + hitCount);
    total += hitCount;
  }
  const ranked = [...hits].sort(([, a], [, b]) => b - a).slice(0, LISTED);
  return ranked.map(([name, count]) => `${((100 * count) / total).toFixed(1).padStart(5)}% ${name}`);
}

/** Started on request, unlike `--cpu-prof`, so that loading modules stays out of the profile. */
export const profiler = {
  async startProfile(): Promise<void> {
    session.connect();
    await session.post('Profiler.enable');
    await session.post('Profiler.start');
  },

  async saveProfile(file: string): Promise<string> {
    const { profile } = await session.post('Profiler.stop');
    await mkdir(dirname(file), { recursive: true });
    await writeFile(file, JSON.stringify(profile));
    return [file, ...hottest(profile)].join('\n');
  },
};
