import type { QueryRunner } from 'typeorm';
import type { Session } from '../database/session.js';

/** The server frees the row locks after this long if the process freezes. */
const IDLE_TIMEOUT = 5000;

/** It is READ COMMITTED, so that its locks cover only the rows that it reads. */
export async function shortTransaction<T>(
  session: Session,
  work: (transaction: QueryRunner) => Promise<T>,
): Promise<T> {
  await session.begin('READ COMMITTED', IDLE_TIMEOUT);
  await session.expose();
  const result = await work(session.runner);
  await session.commit([]);
  return result;
}
