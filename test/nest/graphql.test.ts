import { describe, expect, test } from '@jest/globals';
import { ApolloDriver } from '@nestjs/apollo';
import { Catch, UseFilters, UseGuards } from '@nestjs/common';
import { GraphQLModule, GraphQLSchemaHost, Parent, Query, ResolveField, Resolver, Subscription } from '@nestjs/graphql';
import { parse, subscribe } from 'graphql';
import { LockBusyError, Locked, LockService } from 'nestjs-redis-lock';
import { startProxy } from '../support/proxy.js';
import { BUSY, LockingGuard } from './fixtures/busy.js';
import { afterTest, isLocked, logs, server } from './fixtures/harness.js';
import { listen } from './fixtures/http.js';

const typeDefs = `
  type Product { locked: Boolean, field: Int, list: [Int], returned: Int, misused: Int }
  type Query { products: [Product], root: Int, guarded: Int, echoed: Int, filtered: String }
  type Subscription { ticks: Int }`;

@Catch(LockBusyError)
class BusyFilter {
  catch(error: LockBusyError) {
    return `busy: ${error.key}`;
  }
}

@Resolver('Product')
class Products {
  constructor(readonly locks: LockService) {}

  @Query('products')
  @Locked({ key: (_, context) => `${context!.getType()}:catalogue` })
  async products() {
    return [{ sku: 'a' }];
  }

  @Query('root')
  @Locked({ key: 'secret', wait: 0 })
  async root() {
    return 1;
  }

  @Query('guarded')
  @UseGuards(LockingGuard)
  guarded() {}

  @Query('echoed')
  @UseGuards(LockingGuard)
  @UseFilters({ catch: (error) => error })
  echoed() {}

  @Query('filtered')
  @UseFilters(BusyFilter)
  filtered() {
    return this.root();
  }

  @ResolveField('locked')
  @Locked({ key: ([product]) => `stock:${product.sku}` })
  async locked(@Parent() product: { sku: string }) {
    return isLocked(`stock:${product.sku}`);
  }

  @ResolveField('field')
  field() {
    return this.root();
  }

  @ResolveField('list')
  list() {
    return [this.root()];
  }

  @ResolveField('returned')
  returned() {
    return this.root().catch((error) => error);
  }

  @ResolveField('misused')
  misused() {
    this.locks.lead('secret', { ttl: 5 }, () => {});
  }

  @Subscription('ticks')
  async *ticks() {
    yield { ticks: 0 };
    yield { ticks: await this.root() };
  }
}

async function start(options?) {
  const imports = [GraphQLModule.forRoot({ driver: ApolloDriver, typeDefs, includeStacktraceInErrorResponses: true })];
  const { app, get, locks } = await listen({ imports, providers: [Products] }, options);
  const query = (source) => get(`/graphql?query=${encodeURIComponent(source)}`, { 'apollo-require-preflight': '1' });
  return { app, locks, query };
}

test('a field resolver is locked, though no interceptor runs for it', async () => {
  const { query } = await start();

  expect((await query('{ products { locked } }')).body).toEqual({ data: { products: [{ locked: true }] } });
});

describe('a client gets the code of a lock error, and not its message', () => {
  test.each(['root', 'guarded', 'echoed', 'products { field }', 'products { list }', 'products { returned }'])(
    'from %s',
    async (selection) => {
      const { query, locks } = await start();
      await using _ = await locks.acquire('secret');

      const { body, text } = await query(`{ ${selection} }`);

      expect(body.errors).toMatchObject([{ message: BUSY.message, extensions: { code: BUSY.code } }]);
      expect(text).not.toContain('secret');
    },
  );

  test('in an outage', async () => {
    const proxy = await startProxy(server);
    afterTest(() => proxy.stop());
    const { query } = await start({ redis: proxy.url });
    proxy.refuse();

    const { body, text } = await query('{ root }');

    expect(body.errors).toMatchObject([{ extensions: { code: 'LOCK_UNAVAILABLE' } }]);
    expect(text).not.toMatch(/secret|127\.0/);
  });

  test('for a bad option, which is logged', async () => {
    const { query } = await start();

    const { body } = await query('{ products { misused } }');

    expect(body.errors).toMatchObject([{ message: 'Internal server error', extensions: { code: 'LOCK_USAGE' } }]);
    expect(logs).toEqual([expect.stringContaining('ttl')]);
  });

  test("among a subscription's events", async () => {
    const { app, locks } = await start();
    await using _ = await locks.acquire('secret');
    const { schema } = app.get(GraphQLSchemaHost);
    const document = parse('subscription { ticks }');
    const events = (await subscribe({ schema, document, contextValue: {} })) as AsyncGenerator;

    expect((await events.next()).value).toEqual({ data: { ticks: 0 } });
    await expect(events.next()).rejects.toMatchObject({ message: BUSY.message, extensions: { code: BUSY.code } });
  });
});

test('a filter for LockBusyError fires', async () => {
  const { query, locks } = await start();
  await using _ = await locks.acquire('secret');

  expect((await query('{ filtered }')).body).toEqual({ data: { filtered: 'busy: secret' } });
});
