import { afterAll, beforeAll, expect, it } from '@jest/globals';
import { startServer, type TestServer } from '../support/server.js';
import { waitFor } from '../support/wait-for.js';
import { outcomeOf, SampleApp } from './sample-app.js';

let server: TestServer;
/** Each has one instance, so a test decides which process serves a request. */
let first: SampleApp, second: SampleApp, doomed: SampleApp;

beforeAll(async () => {
  server = await startServer();
  const start = () => new SampleApp({ REDIS_URL: server.url, INSTANCES: '1' });
  [first, second, doomed] = [start(), start(), start()];
  await Promise.all([first.ready(), second.ready(), doomed.ready()]);
}, 60_000);

afterAll(async () => {
  await Promise.all([first.stop(), second.stop(), doomed.stop()]);
  await server.stop();
});

const reserve = async (app, seat, userId, seconds: unknown = 60) =>
  outcomeOf(await app.send('POST', `/seats/${seat}/reservation`, { userId, seconds }));
const pay = async (app, seat, userId) => outcomeOf(await app.send('POST', `/seats/${seat}/payment`, { userId }));
const stateOf = async (seat) => (await second.send('GET', `/seats/${seat}`)).body.state;

it('sells a seat that one instance reserved through another, to that buyer alone', async () => {
  expect([await stateOf('paid'), await pay(second, 'paid', 'a')]).toEqual(['free', '404 NO_SUCH_RESERVATION']);
  expect([await reserve(first, 'paid', 'a'), await stateOf('paid')]).toEqual(['201', 'reserved']);
  expect(await reserve(first, 'paid', 'b')).toBe('409 SEAT_RESERVED');
  expect(await reserve(second, 'paid', 'b')).toBe('409 SEAT_RESERVED');
  expect(await pay(second, 'paid', 'b')).toBe('404 NO_SUCH_RESERVATION');

  expect([await pay(second, 'paid', 'a'), await stateOf('paid')]).toEqual(['201', 'sold']);
  expect([await pay(first, 'paid', 'a'), await reserve(first, 'paid', 'b')]).toEqual(['410 SEAT_SOLD', '410 SEAT_SOLD']);
  expect(await server.admin.exists('lock:seat:paid')).toBe(0);
});

it('lets a reservation lapse, after which only the next buyer can pay', async () => {
  expect(await reserve(first, 'lapsed', 'a', 1)).toBe('201');
  await waitFor(async () => (await stateOf('lapsed')) === 'free');

  expect(await pay(second, 'lapsed', 'a')).toBe('410 RESERVATION_OVER');
  expect(await reserve(second, 'lapsed', 'b')).toBe('201');
  expect([await pay(first, 'lapsed', 'a'), await pay(first, 'lapsed', 'b')]).toEqual(['404 NO_SUCH_RESERVATION', '201']);
});

it('accepts one of many reservations that race, and one of many payments', async () => {
  const race = (send) => Promise.all(Array.from({ length: 20 }, (_, index) => send(index % 2 ? first : second, index)));

  const reservations = await race((app, index) => reserve(app, 'raced', index));
  const payments = await race((app) => pay(app, 'raced', reservations.indexOf('201')));

  expect(reservations.filter((outcome) => outcome !== '409 SEAT_RESERVED')).toEqual(['201']);
  expect(payments.filter((outcome) => !outcome.startsWith('410'))).toEqual(['201']);
});

it.each([0, 901, 1.5, 'soon', null])('refuses to reserve for %j seconds, and leaves the seat free', async (seconds) => {
  expect([await reserve(first, 'bad', 'a', seconds), await stateOf('bad')]).toEqual(['400 BAD_REQUEST', 'free']);
});

it('keeps a reservation whose instance is killed', async () => {
  expect(await reserve(doomed, 'orphan', 'a')).toBe('201');
  doomed.signalAll('SIGKILL');
  await doomed.exited;

  expect([await reserve(first, 'orphan', 'b'), await pay(second, 'orphan', 'a')]).toEqual(['409 SEAT_RESERVED', '201']);
});
