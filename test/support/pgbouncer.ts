import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { DatabaseAddress } from './database.js';
import { requireProgram } from './programs.js';
import { Daemon, freePort } from './servers/daemon.js';
import { queryOnce } from './servers/sql.js';

/** PgBouncer in transaction mode, before a loopback database. Give it to an app in place of that. */
export class PgBouncer extends Daemon implements DatabaseAddress {
  readonly name = 'postgres';
  url = '';

  async serve(database: DatabaseAddress, serverConnections: number): Promise<this> {
    const url = new URL(database.url);
    const upstream = `host=127.0.0.1 port=${url.port} user=${url.username}`;
    url.port = String(await freePort());
    this.url = url.href;

    const settings = join(this.directory, 'pgbouncer.ini');
    const lines = [
      '[databases]',
      `* = ${upstream}`,
      '[pgbouncer]',
      'listen_addr = 127.0.0.1',
      `listen_port = ${url.port}`,
      'unix_socket_dir =',
      'auth_type = any',
      `admin_users = ${url.username}`,
      'pool_mode = transaction',
      `default_pool_size = ${serverConnections}`,
      'server_round_robin = 1',
      // By default it leaves a restarted server alone for 15 seconds.
      'server_login_retry = 1',
    ];
    writeFileSync(settings, lines.join('\n'));
    const ready = () => queryOnce(this.url, 'SELECT 1');
    await this.start({ program: requireProgram('pgbouncer'), args: [settings], ready });
    return this;
  }
}
