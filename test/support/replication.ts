import type { TestServer } from './server.js';
import { waitFor } from './wait-for.js';

/** Makes `replica` follow `primary`, and waits until it has caught up. */
export async function replicate(replica: TestServer, primary: TestServer): Promise<void> {
  await replica.admin.replicaof(primary.host, primary.port);
  await waitForSync(replica, primary);
}

/** Waits until `replica` has all that `primary` holds now, and is being sent what follows. */
export async function waitForSync(replica: TestServer, primary: TestServer): Promise<void> {
  await waitFor(async () => {
    const { master_link_status: link, master_port: port } = await replica.info('replication');
    return link === 'up' && Number(port) === primary.port;
  });
  // After a full sync, the primary sends nothing until the replica's first acknowledgement, up to a second later.
  await waitFor(async () => {
    const line = new RegExp(`port=${replica.port},state=online`);
    return line.test(await primary.admin.info('replication'));
  });
  await primary.admin.publish('test:sync', '');
  const { master_repl_offset: offset } = await primary.info('replication');
  await waitFor(async () => Number((await replica.info('replication')).slave_repl_offset) >= Number(offset));
}

/**
 * Makes a replica fall behind while it stays up and can be promoted: its link drops, and a wrong user name keeps it
 * from coming back. Returns the function that lets it catch up.
 */
export async function lagReplica(replica: TestServer): Promise<() => Promise<void>> {
  const { admin } = replica;
  const [, password = ''] = (await admin.config('GET', 'masterauth')) as string[];
  const logInAs = async (user: string, secret: string): Promise<void> => {
    await admin.config('SET', 'masteruser', user);
    await admin.config('SET', 'masterauth', secret);
  };
  await logInAs('nobody', 'wrong');
  await admin.call('CLIENT', 'KILL', 'TYPE', 'master');
  return () => logInAs('', password);
}
