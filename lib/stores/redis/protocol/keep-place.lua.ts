import { LONGEST_POLL, PLACE_TTL } from '../../../core/store/timing.js';
import { restFor } from './queue.lua.js';

/**
 * Serves the poll of a waiter behind an exclusive holder without reading the queue, so that it costs little however
 * many wait. It returns nothing for any other record. Expired waiters stay until the next change.
 */
export const KEEP_PLACE = /* lua */ `
local function keepPlace(key, name, kind, notes)
  local value = redis.pcall('GET', key)
  if type(value) ~= 'string' then return nil end
  local leaseEnd, holder, queueAt = string.match(value, '^nrl1 [1-9]%d*\\nh w %d+ (%d+) (%S+)()\\nw ')
  if not leaseEnd or leaseEnd + 0 < now or string.find(holder, ';p=', 1, true) then return nil end
  local tail = ' ' .. name .. notes
  local nameAt, lineEnd = string.find(value, tail, queueAt, true)
  if not nameAt or (lineEnd < #value and string.sub(value, lineEnd + 1, lineEnd + 1) ~= '\\n') then return nil end
  local head = '\\nw ' .. kind .. ' 0 '
  local deadlineAt = nameAt - #leaseEnd
  local lineAt = deadlineAt - #head
  if string.sub(value, lineAt, deadlineAt - 1) ~= head or string.sub(value, deadlineAt, nameAt - 1) + 0 < now then return nil end
  -- Lines are about equally long.
  local rest = ${restFor('math.floor((lineAt - queueAt) / (lineEnd + 1 - lineAt) + 0.5)')}
  value = string.sub(value, 1, deadlineAt - 1) .. string.format('%.0f', now + ${PLACE_TTL} + rest) .. string.sub(value, nameAt)
  local keepUntil = math.max(leaseEnd + slack, now + ${PLACE_TTL + LONGEST_POLL})
  if expires then write(key, value, 'PX', string.format('%.0f', keepUntil - now + 1)) else write(key, value) end
  return { BUSY, holder, leaseEnd - now, rest }
end
`;
