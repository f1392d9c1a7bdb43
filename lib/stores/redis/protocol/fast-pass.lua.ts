import { Place } from './codes.js';
import { COLUMN } from './record.lua.js';

const HOLDING = 'h'.charCodeAt(0);

/**
 * Serves one operation on a key that nobody else wants, by setting `result`. It gives the same reply and record as the
 * general pass. It defines no function, since Lua builds those on every call.
 */
export const FAST_PASS = /* lua */ `
    if verb == 'a' then
      if token == '0' and (flag == '${Place.wanted}' or flag == '${Place.none}') then
        if not head then
          local fraction = time[2] .. ''
          local stamp = time[1] .. string.sub('00000', #fraction) .. fraction
          head = 'nrl1 ' .. stamp .. '\\nh ' .. kind .. ' ' .. stamp .. string.format(' %.0f ', now + ms) .. client
        end
        local set
        if expires then set = redis.pcall('SET', key, head .. id .. notes, 'NX', 'PX', ms)
        else set = redis.pcall('SET', key, head .. id .. notes, 'NX') end
        if set and set.ok then result = micros end
      end
    elseif sole and plain then
      result, freed = OK, freed + 1
    elseif sole and string.byte(sole, ${COLUMN.state}) == ${HOLDING} then
      -- Holds that were granted together have the same columns.
      local columns = string.sub(sole, 1, ${COLUMN.name - 1})
      if columns ~= lastColumns then
        lastColumns, highest, deadline = columns, string.sub(sole, ${COLUMN.highest}) + 0, string.sub(sole, ${COLUMN.deadline}) + 0
      end
      tokenValue = tokenValue or token + 0
      -- Tokens that are behind the clock leave no floor to keep.
      if tokenValue < micros and highest < micros and deadline >= now then
        if verb == 'd' and ms == '0' then
          result, freed = OK, freed + 1
        elseif verb == 'r' and tokenValue >= highest and deadline <= now + ms then
          local value = string.format('nrl1 %s\\nh %s %s %.0f ', token, kind, token, now + ms) .. client .. id .. notes
          local set
          if expires then set = redis.pcall('SET', key, value, 'PX', ms) else set = redis.pcall('SET', key, value) end
          if set.ok then result = OK end
        end
      end
    end
`;
