import { type IncomingMessage, request } from 'node:http';
import { json } from 'node:stream/consumers';

export interface Answer {
  readonly userId: string;
  /** ORDERED, the code of the refusal, or NO_ANSWER. */
  readonly outcome: string;
  readonly instance?: string;
  readonly waitedMs: number;
}

/** Places one order over HTTP. It never rejects: a broken connection is an outcome like any other. */
export async function order(url: string, userId: string): Promise<Answer> {
  const sentAt = performance.now();
  const reply = await post(url, userId).catch(() => ({ outcome: 'NO_ANSWER' }));
  return { userId, ...reply, waitedMs: performance.now() - sentAt };
}

async function post(url: string, userId: string): Promise<Pick<Answer, 'outcome' | 'instance'>> {
  const response = await new Promise<IncomingMessage>((resolve, reject) => {
    request(url, { method: 'POST', headers: { 'Content-Type': 'application/json' } }, resolve)
      .on('error', reject)
      .end(JSON.stringify({ userId }));
  });
  const { code = 'ORDERED' } = (await json(response)) as { code?: string };
  return { outcome: code, instance: String(response.headers['x-instance']) };
}
