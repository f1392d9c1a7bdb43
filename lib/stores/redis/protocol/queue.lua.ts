import { PLACE_TTL } from '../../../core/store/lock-store.js';

/** Who may enter a record, and in what order. */
export const QUEUE = /* lua */ `
local function admits(kind, held, count)
  return count == 0 or (kind == held and (kind == 'r' or (kind ~= 'w' and count < tonumber(kind))))
end

local function update(record, entry, state, token, deadline)
  entry.state, entry.token, entry.deadline, entry.line = state, token, deadline, nil
  record.changed = true
end

-- An entry with no state is skipped by everyone, and left out when the record is saved.
local function remove(record, entry)
  if entry.state ~= 'w' then record.count = record.count - 1 end
  record.byName[entry.name] = nil
  update(record, entry, nil, 0, 0)
end

-- Adds a holder, or makes its lease last at least ms from now. A lease is never shortened.
local function hold(record, name, kind, token, ms)
  local entry = record.byName[name]
  if entry and entry.state == 'w' then remove(record, entry) end
  if not record.byName[name] then
    entry = { name = name, kind = kind, deadline = 0 }
    record.holders[#record.holders + 1], record.byName[name] = entry, entry
    record.count, record.kind = record.count + 1, kind
  end
  record.token = math.max(record.token, token)
  update(record, entry, 'h', token, math.max(entry.deadline, now + ms))
end

-- A quorum ranks its waiters, so that every node has them in one order. Rank 0 means the order of arrival.
local function goesBefore(rank, waiter)
  return rank > 0 and rank < tonumber(waiter.token)
end

local function enqueue(record, name, kind, rank)
  local entry = record.byName[name]
  if not entry then
    entry = { name = name, kind = kind }
    local at = #record.waiters + 1
    while at > 1 and (not record.waiters[at - 1].state or goesBefore(rank, record.waiters[at - 1])) do at = at - 1 end
    table.insert(record.waiters, at, entry)
    record.byName[name] = entry
  end
  update(record, entry, 'w', rank, now + ${PLACE_TTL})
  return entry
end

-- Whether a claim fits in beside the holders and all who wait ahead of it.
local function mayEnter(record, name, kind, rank)
  local held, count = record.kind, record.count
  for _, waiter in ipairs(record.waiters) do
    if waiter.state then
      if waiter.name == name or goesBefore(rank, waiter) then break end
      if not admits(waiter.kind, held, count) then return false end
      held, count = waiter.kind, count + 1
    end
  end
  return admits(kind, held, count)
end

local function otherLimit(record, kind)
  if not tonumber(kind) then return nil end
  if record.count > 0 and record.kind ~= kind and tonumber(record.kind) then return record.kind end
  for _, waiter in ipairs(record.waiters) do
    if waiter.state and waiter.kind ~= kind and tonumber(waiter.kind) then return waiter.kind end
  end
end

-- Only a hint, which may be denied or lost: waiters poll as well.
local function wake(key, entry)
  local client, id = string.match(entry.name, '^(.*)#(.*)$')
  if client then redis.pcall('PUBLISH', channels .. client, id .. ' ' .. key) end
end

local function wakeNext(key, record)
  local held, count = record.kind, record.count
  for _, waiter in ipairs(record.waiters) do
    if waiter.state then
      if not admits(waiter.kind, held, count) then return end
      held, count = waiter.kind, count + 1
      if not waiter.yielded then wake(key, waiter) end
    end
  end
end
`;
