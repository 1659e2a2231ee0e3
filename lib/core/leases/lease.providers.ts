import type { Provider } from '@nestjs/common';
import { Database } from '../database/database.js';
import { RecordRepository } from '../keys/record.repository.js';
import { ConnectionPool } from '../transaction/connection-pool.js';
import { BatchedLeaseStore } from './batched-lease-store.js';
import { LeaseConnection } from './lease-connection.js';
import { LeaseRepository } from './lease.repository.js';
import { Leases } from './leases.js';
import { MemoryLeaseStore } from './memory-lease-store.js';

export const leaseProviders: Provider[] = [
  {
    provide: LeaseRepository,
    // After the records, so that an app with none of the entities is told of the first.
    inject: [Database, RecordRepository],
    useFactory: (database: Database) => new LeaseRepository(database),
  },
  {
    provide: Leases,
    inject: [Database, ConnectionPool, LeaseRepository, RecordRepository],
    useFactory: (
      database: Database,
      pool: ConnectionPool,
      leases: LeaseRepository,
      records: RecordRepository,
    ) => {
      const { dialect } = database;
      const store = dialect.shared
        ? new MemoryLeaseStore(dialect.shared, database, leases, records)
        : new BatchedLeaseStore(new LeaseConnection(dialect, pool.wait), leases, records);
      return new Leases(store, records);
    },
  },
];
