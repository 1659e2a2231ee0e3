import { Agent, request } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Bench } from '../bench.js';
import { median, report } from '../rounds.js';
import { ORDER, WAIT } from '../shop.js';
import { drive, type Subject } from '../subject.js';
import { heapOf } from './memory.js';

/** The handler is slow: ten times a quick handler's rate is more than this process can send. */
export async function overload(bench: Bench): Promise<void> {
  await flood('a write, then a wait', await bench.subject({ protection: 'ours' }), '/holding');
}

/** Sends ten times what the route can take, without waiting for answers. */
async function flood(what: string, subject: Subject, path: string): Promise<void> {
  const handlersStarted = () => subject.app.call('handlersStarted') as Promise<number>;
  const { rate } = await drive(subject, path, { seconds: 3 });
  report(`${what}: sustainable, per second`, rate.toFixed(0));
  // The requests that wrk left behind must not count as the flood's.
  await sleep(5 * WAIT);
  const before = await handlersStarted();
  report(`${what}: heap at rest`, await heapOf(subject));

  const agent = new Agent({ keepAlive: true, maxFreeSockets: 4096 });
  const times: Record<string, number[]> = {};
  const send = async (key: string) => {
    const sent = performance.now();
    const outcome = await post(subject.app.url + path, key, agent);
    (times[outcome] ??= []).push(performance.now() - sent);
  };

  const pending = [];
  const started = performance.now();
  for (const second of [10, 20, 30]) {
    for (let elapsed = 0; elapsed < second; elapsed = (performance.now() - started) / 1000) {
      while (pending.length < elapsed * rate * 10) pending.push(send(`k${pending.length}`));
      await sleep(5);
    }
    // Not awaited here, or the requests that fall due meanwhile would leave in one burst.
    void heapOf(subject).then((heap) => report(`${what}: heap after ${second} s`, heap));
  }
  await Promise.all(pending);
  agent.destroy();

  const handlers = (await handlersStarted()) - before;
  for (const [outcome, values] of Object.entries(times)) {
    report(`${what}: answered ${outcome}`, describeTimes(values));
  }
  report(`${what}: handlers started, against 201s`, `${handlers} and ${times[201]?.length ?? 0}`);
}

/** Resolves with the status, or with why no answer came. */
function post(url: string, key: string, agent: Agent): Promise<string> {
  const headers = {
    'content-type': 'application/json',
    'x-account': 'alice',
    'idempotency-key': key,
  };
  return new Promise((resolve) => {
    request(url, { method: 'POST', agent, headers })
      .on('response', (response) =>
        response.resume().on('end', () => resolve(`${response.statusCode}`)),
      )
      .on('error', (error) => resolve(error.message))
      .end(JSON.stringify(ORDER));
  });
}

function describeTimes(times: number[]): string {
  const sorted = times.toSorted((a, b) => a - b);
  const [middle, most, all] = [
    median(times),
    sorted[Math.floor(times.length * 0.99)],
    sorted.at(-1)!,
  ].map(Math.round);
  return `${times.length}, median ${middle} ms, 99% within ${most} ms, all within ${all} ms`;
}
