/** The control characters and line breaks that JSON leaves as they are. */
const UNESCAPED = /[\u007F-\u009F\u2028\u2029]/g;

/** A key or a label for a message, as JSON, so that it can neither forge a log line nor steer a terminal. */
export function quote(text: string | readonly string[]): string {
  return JSON.stringify(text).replace(UNESCAPED, (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`);
}
