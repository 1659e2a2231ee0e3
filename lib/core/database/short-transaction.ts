import type { QueryRunner } from 'typeorm';
import { OWN_IDLE_TIMEOUT, type Session } from '../dialects/session.js';

/** It is READ COMMITTED where the server allows, so that its locks cover only the rows that it reads. */
export async function shortTransaction<T>(
  session: Session,
  work: (transaction: QueryRunner) => Promise<T>,
): Promise<T> {
  await session.begin(OWN_IDLE_TIMEOUT);
  await session.expose();
  const result = await work(session.runner);
  await session.commit({ writes: [] });
  return result;
}
