import { Body, Controller, type DynamicModule, Get, Module, Param, Post } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { createRequire } from 'node:module';
import type { AddressInfo } from 'node:net';
import { connect } from '../contenders/clients.js';
import { type Address, LEASE, type Target } from '../contenders/contender.js';
import type { Entry } from '../contenders/entries.js';
import { serve } from '../harness/serve.js';

const HOST = '127.0.0.1';

interface Locking {
  readonly imports: DynamicModule[];
  readonly Lock: MethodDecorator;
}

async function lockingOf({ library: name, setting }: Entry, target: Target): Promise<Locking> {
  if (name === 'no-lock') return { imports: [], Lock: () => undefined };
  if (name === 'ours') {
    const { library, lockModule } = await import('../contenders/library.js');
    const Lock = library.Locked({ key: ([sku]: [string]) => `stock:${sku}` }) as MethodDecorator;
    return { imports: [lockModule(target)], Lock };
  }
  // Its ESM build has imports without extensions, which Node refuses.
  const peer = createRequire(import.meta.url)('@anchan828/nest-redlock') as typeof import('@anchan828/nest-redlock');
  const { redlockSettings } = await import('../contenders/redlock.js');
  const options = { clients: await connect(target, setting), settings: redlockSettings(setting), duration: LEASE };
  return { imports: [peer.RedlockModule.register(options)], Lock: peer.Redlock((_, sku: string) => `stock:${sku}`) };
}

let address: Address;

const api = {
  /** Serves the same shop on Express for every contender: only the module and the decorator differ. */
  async open(entry: Entry, target: Target): Promise<void> {
    const { imports, Lock } = await lockingOf(entry, target);
    const [data] = await connect(target);

    @Controller()
    class Shop {
      @Get('open')
      async isOpen(): Promise<object> {
        return { open: true };
      }

      @Post(':sku/orders')
      @Lock
      async order(@Param('sku') sku: string, @Body() { userId }: { userId: string }): Promise<object> {
        const [sold, bought] = await Promise.all([data.get(`sold:${sku}`), data.sismember(`buyers:${sku}`, userId)]);
        if (bought) throw new Error('a buyer came twice');
        const number = Number(sold) + 1;
        await data.multi().set(`sold:${sku}`, number).sadd(`buyers:${sku}`, userId).exec();
        return { number };
      }
    }

    @Module({ imports, controllers: [Shop] })
    class ShopModule {}

    const app = await NestFactory.create(ShopModule, { logger: false, abortOnError: false });
    // nest-redlock lets redlock's error through when the lock is busy. It becomes a 409, as ours does.
    app.useGlobalFilters({
      catch(error: Error, host) {
        const busy = error.name === 'ExecutionError' || (error as { status?: number }).status === 409;
        app.getHttpAdapter().reply(host.switchToHttp().getResponse(), { error: error.message }, busy ? 409 : 500);
      },
    });
    await app.listen(0, HOST);
    address = { host: HOST, port: (app.getHttpServer().address() as AddressInfo).port };
  },

  address: (): Address => address,
};

export type HttpWorker = typeof api;

serve(api);
