/** The least that a Redis user needs for every feature and guarantee, with the default prefix. */
export const LEAST_ACL = ['~lock:*', '&lock:*', '+@all'];
