/** With memory full, a script may still write after a first write that cannot grow it. So locks are kept and released. */
export const WRITE = /* lua */ `
local function write(key, ...)
  if redis.pcall('SET', key, ...).err then
    redis.call('PERSIST', key)
    redis.call('SET', key, ...)
  end
end
`;
