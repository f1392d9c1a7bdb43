import { afterAll, beforeAll, describe, expect, it } from '@jest/globals';
import { waitFor } from '../support/wait-for.js';
import { outcomeOf, rush, SampleApp } from './sample-app.js';

const LOCKED_ROUTES = ['orders', 'orders/manual'];
const ROUTES = [...LOCKED_ROUTES, 'orders/unlocked'];

let app: SampleApp;
beforeAll(async () => {
  // A long wait, so that no buyer is told busy on a slow machine.
  app = new SampleApp({ LOCK_WAIT: '60s' });
  await app.ready();
}, 60_000);
afterAll(() => app.stop());

const accepted = (replies) => replies.filter(({ status }) => status === 201);
const outcomesOtherThan = (expected, replies) => replies.map(outcomeOf).filter((one) => !expected.includes(one));

describe('a rush on three instances', () => {
  // A buyer's two or three orders are neighbours, so they race each other.
  const buyerOf = (index) => `buyer-${Math.floor(index * 0.4)}`;

  it.each(LOCKED_ROUTES)('sells exactly 100 items for 5,000 orders from 2,000 buyers on %s', async (route) => {
    await app.startSale('rush', 100);
    const replies = await rush(5_000, 100, (index) => app.order('rush', buyerOf(index), route));

    expect(outcomesOtherThan(['201', '409 ALREADY_BOUGHT', '410 SOLD_OUT'], replies)).toEqual([]);
    expect(accepted(replies)).toHaveLength(100);
    expect(new Set(accepted(replies).map(({ body }) => body.userId)).size).toBe(100);
    expect(await app.sale('rush')).toEqual({ stock: 0, sold: 100 });
    expect(new Set(replies.map(({ headers }) => headers['x-instance'])).size).toBe(3);
  }, 90_000);

  it('oversells with no lock, and counts every order that it took', async () => {
    await app.startSale('unlocked', 100);
    const replies = await rush(1_000, 100, (index) => app.order('unlocked', buyerOf(index), 'orders/unlocked'));

    const { sold } = await app.sale('unlocked');
    expect(sold).toBeGreaterThan(100);
    expect(accepted(replies)).toHaveLength(sold);
  });

  it('keeps stock and orders in step when the sale restarts during orders', async () => {
    await app.startSale('restarted', 1_000);
    const replies = await rush(400, 50, (index) =>
      index % 100 === 50 ? app.startSale('restarted', 1_000) : app.order('restarted', index, LOCKED_ROUTES[index % 2]),
    );

    const { stock, sold } = await app.sale('restarted');
    expect(outcomesOtherThan(['200', '201'], replies)).toEqual([]);
    expect(stock + sold).toBe(1_000);
    expect(sold).toBeLessThan(accepted(replies).length);
  });
});

describe.each(ROUTES)('POST %s', (route) => {
  it('sells one item a buyer until none is left, and again after a fresh start', async () => {
    const order = async (userId) => outcomeOf(await app.order(route, userId, route));
    expect(await order('a')).toBe('404 NO_SUCH_SALE');
    expect(await app.startSale(route, 2)).toMatchObject({ status: 200, body: { stock: 2, sold: 0 } });
    expect([await order('a'), await order('a')]).toEqual(['201', '409 ALREADY_BOUGHT']);
    expect(await app.sale(route)).toEqual({ stock: 1, sold: 1 });
    expect([await order('b'), await order('c')]).toEqual(['201', '410 SOLD_OUT']);

    await app.startSale(route, 1);
    expect(await app.sale(route)).toEqual({ stock: 1, sold: 0 });
    expect(await order('a')).toBe('201');
  });

  it('refuses a bad body, and sells nothing', async () => {
    await app.startSale('bad', 1);
    const userIds = [null, '', '  ', 1.5, 2 ** 53, true, ['a'], { a: 1 }, 'x'.repeat(201), '\ud800'];
    for (const body of [undefined, {}, [], '{"userId":', 'null', ...userIds.map((userId) => ({ userId }))]) {
      const reply = await app.send('POST', `/seckill/bad/${route}`, body);
      expect([body, outcomeOf(reply)]).toEqual([body, '400 BAD_REQUEST']);
    }
    expect(await app.sale('bad')).toEqual({ stock: 1, sold: 0 });
  });
});

describe('values', () => {
  it('takes a number and its digits as one value', async () => {
    expect((await app.startSale('digits', '5')).body).toEqual({ stock: 5, sold: 0 });
    expect((await app.order('digits', 42)).body).toMatchObject({ sku: 'digits', userId: '42' });
    expect(outcomeOf(await app.order('digits', '42'))).toBe('409 ALREADY_BOUGHT');
  });

  it('keeps apart names in any script, and names that look like its own keys and fields', async () => {
    const names = ['秒杀', 'مشتر', '🛒'.repeat(200), 'a /?#%\n{}', 'x', 'X', 'x:orders', 'stock', 'fence'];
    for (const sku of names) await app.startSale(sku, 20);
    const replies = await Promise.all(names.flatMap((sku) => names.map((userId) => app.order(sku, userId))));

    expect(outcomesOtherThan(['201'], replies)).toEqual([]);
    for (const sku of names) expect(await app.sale(sku)).toEqual({ stock: 20 - names.length, sold: names.length });
  });

  it.each([undefined, -1, 1.5, 'many', '', 1e9 + 1])('refuses a stock of %j, and states the limits', async (stock) => {
    expect((await app.startSale('limits', stock)).body).toMatchObject({
      statusCode: 400,
      message: ['stock must be a whole number from 0 to 1000000000'],
    });
  });

  it.each([
    ['404 NO_SUCH_SALE', 'GET', '/seckill/missing', undefined],
    ['404 NOT_FOUND', 'GET', '/missing', undefined],
    ['400 BAD_REQUEST', 'GET', '/seckill/%E0', undefined],
    ['400 BAD_REQUEST', 'GET', `/seckill/${'x'.repeat(201)}`, undefined],
    ['400 BAD_REQUEST', 'POST', '/crowd', { sku: 'x', buyers: 20_001, buyerName: 'x', locked: true }],
    ['413 PAYLOAD_TOO_LARGE', 'PUT', '/seckill/x', { stock: 'x'.repeat(200_000) }],
  ])('gives an error its code: %s (%#)', async (outcome, method, path, body) => {
    expect(outcomeOf(await app.send(method, path, body))).toBe(outcome);
  });
});

describe('a transfer', () => {
  const open = (name, balance) => app.send('PUT', `/accounts/${name}`, { balance });
  const balanceOf = async (name) => (await app.send('GET', `/accounts/${name}`)).body.balance;
  const transfer = (from, to, amount) => app.send('POST', '/transfers', { from, to, amount });

  it('keeps the total, and every balance right, when many run in opposite directions', async () => {
    const balances = { a: 100, b: 100, c: 100 };
    const pairs = ['ab', 'ba', 'bc', 'cb', 'ca', 'ac'];
    for (const name in balances) await open(name, 100);
    const replies = await rush(300, 30, (index) => {
      const [from, to] = pairs[index % pairs.length];
      return transfer(from, to, 1 + (index % 47));
    });

    expect(outcomesOtherThan(['201', '409 INSUFFICIENT_FUNDS'], replies)).toEqual([]);
    expect(accepted(replies).length).toBeGreaterThan(0);
    for (const { body } of accepted(replies)) {
      balances[body.from] -= body.amount;
      balances[body.to] += body.amount;
    }
    expect({ a: await balanceOf('a'), b: await balanceOf('b'), c: await balanceOf('c') }).toEqual(balances);
  });

  it('names an account that is missing, and says how to open it', async () => {
    const { message } = (await transfer('savings', 'nobody', 1)).body;
    expect(message).toBe('There is no account named "nobody". Open it first, with PUT /accounts/{name}.');
  });

  it('moves nothing when it is refused', async () => {
    await Promise.all([open('d', 5), open('e', 0)]);
    expect(outcomeOf(await transfer('d', 'e', 6))).toBe('409 INSUFFICIENT_FUNDS');
    expect(outcomeOf(await transfer('d', 'nobody', 1))).toBe('404 NO_SUCH_ACCOUNT');
    expect(outcomeOf(await transfer('d', 'd', 1))).toBe('400 BAD_REQUEST');
    expect(outcomeOf(await transfer('e', 'd', -1))).toBe('400 BAD_REQUEST');
    expect([await balanceOf('d'), await balanceOf('e')]).toEqual([5, 0]);
  });
});

it('describes the locked routes in its OpenAPI document', async () => {
  const { paths } = (await app.send('GET', '/docs-json')).body;
  expect(paths['/seckill/{sku}/orders'].post).toMatchObject({
    parameters: [{ name: 'sku', in: 'path' }],
    requestBody: { required: true },
    responses: { 201: {}, 410: {} },
  });
  expect(paths['/transfers'].post.requestBody.required).toBe(true);
});

// Last, so that the ticks have passed during the tests above.
it('runs the job once a tick across the instances', async () => {
  const runs = await waitFor(async () => {
    const { body } = await app.send('GET', '/ticks');
    return body.length >= 3 && body;
  }, 25_000);
  const ticks = runs.map(({ at }) => Math.round(Date.parse(at) / 5_000));
  expect(ticks).toEqual(ticks.map((_, age) => ticks[0] - age));
});
