import { TOKENS_PER_GRANT } from '../../../core/store/lock-store.js';
import { WRITE } from './write.lua.js';

/** Where the fields stand in a record with one exclusive or read claim, as arguments for Lua's `string.sub`. */
export const COLUMN = { highest: '6, 21', state: '23', deadline: '44, 56', name: '58' } as const;

/**
 * Reads and writes the value of a lock's key:
 *
 *     nrl1 <highest token issued>
 *     <state> <kind> <token> <deadline> <name>     one line for each holder, then one for each waiter
 *
 * A highest token that is ahead of the clock gets a leading zero. That shifts the columns, and so keeps the fast pass
 * from deleting a record that has to outlive its holder.
 *
 * States: h holding, x revoked, l lingering for minHold, w waiting (its token field is its rank).
 * Kinds: w write, r read, or a semaphore's limit. Deadlines are milliseconds on the server's clock.
 */
export const RECORD = /* lua */ `
local RESERVED_TOKENS = ${TOKENS_PER_GRANT}
${WRITE}
-- Returns the record without its expired entries, or false for a value that is not ours.
local function load(key)
  local record = { token = 0, holders = {}, count = 0, waiters = {}, byName = {} }
  local value = redis.pcall('GET', key)
  if not value then return record end
  if type(value) == 'table' then
    if string.find(value.err, 'WRONGTYPE', 1, true) then return false end
    error(value)
  end
  local token, at = string.match(value, '^nrl1 (%d+)()')
  if not token then return false end
  record.token = tonumber(token)
  record.stored = true
  while at <= #value do
    local line, state, kind, number, deadline, name, after = string.match(value, '^(\\n(%a) (%w+) (%d+) (%d+) (%S+))()', at)
    if not line then return false end
    at = after
    local entry = { line = line, state = state, kind = kind, token = number, deadline = tonumber(deadline), name = name }
    if entry.deadline + (state == 'w' and 0 or slack) < now then
      -- A holder that vanished may have passed the lock on, with tokens that it never reported.
      if state ~= 'w' then record.token = math.max(record.token, number + RESERVED_TOKENS) end
      record.changed, record.freed = true, true
    elseif state == 'w' then
      record.waiters[#record.waiters + 1], record.byName[name] = entry, entry
    else
      record.count, record.kind = record.count + 1, kind
      record.holders[record.count], record.byName[name] = entry, entry
    end
  end
  return record
end

local function save(key, record)
  local lines, last = { string.format(record.token > micros and 'nrl1 0%.0f' or 'nrl1 %.0f', record.token) }, 0
  for _, entries in ipairs({ record.holders, record.waiters }) do
    for _, entry in ipairs(entries) do
      if entry.state then
        lines[#lines + 1] = entry.line
          or string.format('\\n%s %s %.0f %.0f %s', entry.state, entry.kind, entry.token, entry.deadline, entry.name)
        if entry.deadline > last then last = entry.deadline end
      end
    end
  end
  -- Once the clock has passed the last token, the clock alone keeps tokens rising.
  if last == 0 and record.token < micros then
    if record.stored then redis.call('DEL', key) end
    return
  end
  if not expires then return write(key, table.concat(lines)) end
  local keepUntil = math.max(last + slack, math.ceil((record.token + RESERVED_TOKENS) / 1000))
  write(key, table.concat(lines), 'PX', string.format('%.0f', keepUntil - now + 1))
end
`;
