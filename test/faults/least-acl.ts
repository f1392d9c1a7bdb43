/** The least that a Redis user needs for every feature and guarantee, with the default prefix. */
export const LEAST_ACL = [
  '~lock:* &lock:*',
  '+eval +evalsha +time +get +set +del', // the lock itself
  '+publish +subscribe +ping', // wake-ups and the health check
  '+info +wait', // the guards against restarts, failovers and eviction
  '+persist +scan', // a full memory, and the keys of crashed holders
  '+select', // a database other than 0
  '+cluster|slots +asking', // a Cluster
].flatMap((rules) => rules.split(' '));

/** The least that the user on each Sentinel needs. */
export const LEAST_SENTINEL_ACL = [
  '+info',
  '+sentinel|get-master-addr-by-name',
  '+sentinel|master',
  '+sentinel|sentinels',
];
