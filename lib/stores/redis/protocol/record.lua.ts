import { TOKENS_PER_GRANT } from '../../../core/store/lock-store.js';
import { WRITE } from './write.lua.js';

/** Where the fields stand in a record with one claim of a one-letter kind, as arguments for Lua's `string.sub`. */
export const COLUMN = { highest: '6, 21', state: 23, kind: 25, deadline: '44, 56', name: 58 } as const;

/**
 * Reads and writes the value of a lock's key:
 *
 *     nrl1 <highest token issued>
 *     <state> <kind> <token> <deadline> <name><notes>     one line for each holder, then one for each waiter
 *
 * A highest token that is ahead of the clock gets a leading zero. That shifts the columns, and so keeps the fast pass
 * from deleting a record that has to outlive its holder.
 *
 * States: h holding, x revoked, l lingering after its release, w waiting (its token field is its rank).
 * Kinds: w write, r read, or a semaphore's limit. Deadlines are milliseconds on the server's clock.
 *
 * A reader that knows no notes takes them for part of the name, and takes the last holder's kind for the key's. So a
 * claim of several permits, and a cooldown, is written with kind w and after the other holders: that keeps it out.
 */
export const RECORD = /* lua */ `
local RESERVED_TOKENS = ${TOKENS_PER_GRANT}
${WRITE}
-- Gives an entry or an order its real kind, and what else its notes say.
local function annotate(entry, kind, notes)
  entry.kind, entry.notes, entry.permits = kind, notes, 1
  if not entry.cooling and (notes == '' or not string.find(notes, '^;[pc]')) then return entry end
  local permits, limit = string.match(notes, '^;p=(%d+)/(%d+)')
  if permits then entry.kind, entry.permits = limit, permits + 0 end
  entry.cooling = string.sub(notes, 1, 3) == ';c='
  return entry
end

-- Counts a holder in or out. A cooldown takes no permit: it refuses everyone.
local function tally(record, entry, sign)
  if entry.cooling then record.coolings = record.coolings + sign
  else record.taken = record.taken + sign * entry.permits end
  if sign > 0 and not entry.cooling then record.kind = entry.kind end
end

-- Lua copies a table each time that it grows, so the usual fields are there from the start.
local function newEntry(name)
  return { name = name, line = false, state = false, token = 0, deadline = 0, kind = false, notes = '', permits = 1 }
end

-- Returns the record without its expired entries, or false for a value that is not ours.
local function load(key)
  local holders, waiters, byName = {}, {}, {}
  local record = { token = 0, holders = holders, taken = 0, coolings = 0, waiters = waiters, byName = byName,
    kind = false, stored = false, changed = false, freed = false }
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
    local line, state, kind, number, deadline, name, notes, after =
      string.match(value, '^(\\n(%a) (%w+) (%d+) (%d+) ([^;%s]+)(%S*))()', at)
    if not line then return false end
    at = after
    local entry = { line = line, state = state, token = number, deadline = deadline + 0, name = name,
      kind = kind, notes = notes, permits = 1 }
    if notes ~= '' then annotate(entry, kind, notes) end
    if entry.deadline + (state == 'w' and 0 or slack) < now then
      -- A holder that vanished may have passed the lock on, with tokens that it never reported.
      if state ~= 'w' then record.token = math.max(record.token, number + RESERVED_TOKENS) end
      record.changed, record.freed = true, true
    elseif state == 'w' then
      waiters[#waiters + 1], byName[name] = entry, entry
    else
      holders[#holders + 1], byName[name] = entry, entry
      tally(record, entry, 1)
    end
  end
  return record
end

local function save(key, record)
  local lines, last = { string.format(record.token > micros and 'nrl1 0%.0f' or 'nrl1 %.0f', record.token) }, 0
  -- Formatting a long number is slow, and the claims of a batch mostly have one deadline.
  local deadline, deadlineText
  local function add(entry, kind)
    local line = entry.line
    if not line then
      if entry.deadline ~= deadline then deadline, deadlineText = entry.deadline, string.format(' %.0f ', entry.deadline) end
      line = string.format('\\n%s %s %.0f', entry.state, kind, entry.token) .. deadlineText .. entry.name .. entry.notes
    end
    lines[#lines + 1] = line
    if entry.deadline > last then last = entry.deadline end
  end
  local masked = {}
  for _, entry in ipairs(record.holders) do
    if entry.state and (entry.permits > 1 or entry.cooling) then masked[#masked + 1] = entry
    elseif entry.state then add(entry, entry.kind) end
  end
  for _, entry in ipairs(masked) do add(entry, 'w') end
  for _, entry in ipairs(record.waiters) do
    if entry.state then add(entry, entry.permits > 1 and 'w' or entry.kind) end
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
