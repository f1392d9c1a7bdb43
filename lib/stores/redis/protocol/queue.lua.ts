import { LONGEST_POLL, PLACE_TTL, POLL, POLL_PER_PLACE } from '../../../core/store/timing.js';

/** Lua for how much later than the head a waiter with this many ahead of it asks again. Its place lasts that much longer. */
export const restFor = (ahead: string): string => `math.min(${ahead} * ${POLL_PER_PLACE}, ${LONGEST_POLL - POLL})`;

/** Who may enter a record, and in what order. A `claim` is an entry or an order. */
export const QUEUE = /* lua */ `
local function admits(claim, held, taken)
  local kind = claim.kind
  return taken == 0 or (kind == held and (kind == 'r' or (kind ~= 'w' and taken + claim.permits <= kind + 0)))
end

local function update(record, entry, state, token, deadline)
  entry.state, entry.token, entry.deadline, entry.line = state, token, deadline, nil
  record.changed = true
end

-- An entry with no state is skipped by everyone, and left out when the record is saved.
local function remove(record, entry)
  if entry.state ~= 'w' then tally(record, entry, -1) end
  record.byName[entry.name] = nil
  update(record, entry, nil, 0, 0)
end

-- Adds a holder, or makes its lease last at least order.ms from now. A lease is never shortened.
local function hold(record, name, order, token)
  local entry = record.byName[name]
  if entry and entry.state == 'w' then remove(record, entry) end
  if record.byName[name] then tally(record, entry, -1)
  else
    entry = newEntry(name)
    record.holders[#record.holders + 1], record.byName[name] = entry, entry
  end
  tally(record, annotate(entry, order.kind, order.notes), 1)
  record.token = math.max(record.token, token)
  update(record, entry, 'h', token, math.max(entry.deadline, now + order.ms))
  return entry
end

-- A quorum ranks its waiters, so that every node has them in one order. Rank 0 means the order of arrival.
local function goesBefore(rank, waiter)
  return rank > 0 and rank < tonumber(waiter.token)
end

-- Returns the waiter's entry, and its rest.
local function enqueue(record, name, order)
  local entry, waiters, ahead = record.byName[name], record.waiters, 0
  if not entry then
    entry = newEntry(name)
    local at = #waiters + 1
    while at > 1 and (not waiters[at - 1].state or goesBefore(order.rank, waiters[at - 1])) do at = at - 1 end
    table.insert(waiters, at, entry)
    record.byName[name] = entry
  end
  for _, waiter in ipairs(waiters) do
    if waiter == entry then break end
    if waiter.state then ahead = ahead + 1 end
  end
  local rest = ${restFor('ahead')}
  update(record, annotate(entry, order.kind, order.notes), 'w', order.rank, now + ${PLACE_TTL} + rest)
  return entry, rest
end

-- Whether a claim fits in beside the holders and all who wait ahead of it.
local function mayEnter(record, name, order)
  local held, taken = record.kind, record.taken
  for _, waiter in ipairs(record.waiters) do
    if waiter.state then
      if waiter.name == name or goesBefore(order.rank, waiter) then break end
      if not admits(waiter, held, taken) then return false end
      held, taken = waiter.kind, taken + waiter.permits
    end
  end
  return admits(order, held, taken)
end

-- Only a hint, which may be denied or lost: waiters poll as well.
local function wake(key, entry)
  local client, id = string.match(entry.name, '^(.*)#(%d+)$')
  if client then redis.pcall('PUBLISH', channels .. client, id .. ' ' .. key) end
end

-- Wakes the waiters who could enter now, or all of them if a cooldown refuses them. A dead one then soon loses its place.
local function wakeNext(key, record)
  local held, taken = record.kind, record.taken
  for _, waiter in ipairs(record.waiters) do
    if waiter.state then
      if record.coolings == 0 and not admits(waiter, held, taken) then return end
      held, taken = waiter.kind, taken + waiter.permits
      if waiter.deadline > now + ${PLACE_TTL + POLL} then update(record, waiter, 'w', waiter.token, now + ${PLACE_TTL}) end
      if not waiter.yielded then wake(key, waiter) end
    end
  end
end
`;
