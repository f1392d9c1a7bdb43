import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { TestServer } from '../support/server.js';

/** Workers log in as this user, so that a command can be denied to them alone. */
export const APP_USER = { username: 'app', password: 'chaos' };

/** The users of an arena's servers. They are in a file, so that a restart keeps them as they are. */
export class Users {
  private readonly path: string;

  constructor(dir: string) {
    this.path = join(dir, 'users.acl');
  }

  /** The arguments for a server that has these users. */
  async serverArgs(): Promise<string[]> {
    await this.write('+info');
    return ['--aclfile', this.path];
  }

  async setInfo(servers: TestServer[], rule: '+info' | '-info'): Promise<void> {
    await this.write(rule);
    await Promise.all(servers.map(({ admin }) => admin.acl('SETUSER', APP_USER.username, rule)));
  }

  private write(rule: string): Promise<void> {
    const all = '~* &* +@all';
    return writeFile(this.path, `user default on nopass ${all}\nuser ${APP_USER.username} on >${APP_USER.password} ${all} ${rule}\n`);
  }
}
