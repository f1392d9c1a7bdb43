// What the page asks of the app.

/** @typedef {{ userId: string, outcome: string, instance: string, waitedMs: number }} Answer */

/** Ends a sale early. `code` is the app's own error code, or one of the page's. */
export class Interruption extends Error {
  /** @param {string} code @param {string} [message] */
  constructor(code, message) {
    super(message);
    this.code = code;
  }
}

/** The browser's words for a broken connection, such as "Failed to fetch", tell a user nothing.
 * @type {(signal: AbortSignal) => () => never} */
const noAnswer = (signal) => () => {
  throw signal.reason ?? new Interruption('NO_ANSWER');
};

/** @type {(method: string, path: string, body: object | undefined, signal: AbortSignal) => Promise<Response>} */
async function request(method, path, body, signal) {
  const headers = { 'Content-Type': 'application/json' };
  const response = await fetch(path, { method, headers, body: JSON.stringify(body), signal }).catch(noAnswer(signal));
  if (response.ok) return response;
  const { code, message } = await response.json().catch(noAnswer(signal));
  throw new Interruption(code, message);
}

/** @type {(method: string, path: string, body: object | undefined, signal: AbortSignal) => Promise<any>} */
export async function send(method, path, body, signal) {
  return (await request(method, path, body, signal)).json().catch(noAnswer(signal));
}

/** Sends in the buyers, and yields their answers. It reads the events by hand, because EventSource cannot POST.
 * @type {(crowd: object, signal: AbortSignal) => AsyncGenerator<Answer[]>} */
export async function* rush(crowd, signal) {
  const { body } = await request('POST', 'crowd', crowd, signal);
  const reader = body.pipeThrough(new TextDecoderStream()).getReader();
  const read = () => reader.read().catch(noAnswer(signal));
  let unfinished = '';
  for (let chunk = await read(); !chunk.done; chunk = await read()) {
    const lines = (unfinished + chunk.value).split('\n');
    unfinished = lines.pop();
    for (const line of lines) if (line.startsWith('data: ')) yield JSON.parse(line.slice('data: '.length));
  }
}
