import { createHash } from 'node:crypto';
import type { TestServer } from '../support/server.js';
import { type Answer, bulk, failure, keysOf, unknown } from './front.js';

export const direct =
  (server: TestServer): Answer =>
  (command, forward) =>
    forward(server, command);

/** Rewrites the text of INFO. */
export function withInfo(edit: (info: string) => string, next: Answer): Answer {
  return async (command, forward) => {
    const reply = await next(command, forward);
    return command[0] === 'info' ? bulk(edit(reply.slice(reply.indexOf('\n') + 1, -2))) : reply;
  };
}

/** Leaves the fields with these names out of INFO. */
export const hiding = (names: string, next: Answer): Answer =>
  withInfo((info) => info.replace(new RegExp(`^(${names}):.*\r\n`, 'gm'), ''), next);

/** Runs every script with `lua` in place of `redis.call('TIME')`. There, `time` is the real reply. */
export function withScriptTime(lua: string, next: Answer): Answer {
  const prelude = `local host = redis
    local function call(name, ...)
      if name ~= 'TIME' then return host.call(name, ...) end
      local time = host.call('TIME')
      ${lua}
    end
    local redis = setmetatable({ call = call }, { __index = host })\n`;
  return ([name, script, ...rest], forward) => {
    if (name === 'evalsha') return failure('NOSCRIPT No matching script');
    return next(script === undefined ? [name!] : [name!, name === 'eval' ? prelude + script : script, ...rest], forward);
  };
}

/** Refuses a script whose keys fall into more than one of the groups that `slotOf` names. */
export function refusingCrossSlot(code: string, slotOf: (key: string) => string, next: Answer): Answer {
  return (command, forward) =>
    new Set(keysOf(command)?.map(slotOf)).size > 1 ? failure(`${code} Keys in request don't hash to the same slot`) : next(command, forward);
}

export const hashTag = (key: string): string => /\{(.+?)\}/.exec(key)?.[1] ?? key;

/** Sends a script to the shard of its first key without a look at the others, and knows few other commands. */
export function envoy(shards: TestServer[], hashed: (key: string) => string = String): Answer {
  return (command, forward) => {
    const key = keysOf(command)?.[0];
    if (key !== undefined) return forward(shards[createHash('sha1').update(hashed(key)).digest()[0]! % shards.length]!, command);
    if (command[0] === 'ping') return '+PONG\r\n';
    // Its own TIME has the whole epoch in the microseconds.
    if (command[0] === 'time') return `*2\r\n${bulk(`${Math.floor(Date.now() / 1000)}`)}${bulk(`${Date.now() * 1000}`)}`;
    return unknown(command[0]!);
  };
}
