import { Body, Controller, type MessageEvent, type OnModuleDestroy, Req, RequestMethod, Sse } from '@nestjs/common';
import { ApiExcludeController } from '@nestjs/swagger';
import type { Request } from 'express';
import { bufferTime, filter, map, mergeMap, type Observable, range, ReplaySubject, takeUntil } from 'rxjs';
import { order } from './buyer.js';
import { CrowdDto } from './crowd.dto.js';

const BUYERS_AT_ONCE = 30;
const REPORT_EVERY_MS = 50;

/**
 * The page's buyers. A browser opens only six connections to a host, which is no rush, so the app sends the orders to
 * its own port and streams the answers to the page. It stops ordering when the page hangs up or the app closes.
 */
@ApiExcludeController()
@Controller('crowd')
export class CrowdController implements OnModuleDestroy {
  private readonly closing: ReplaySubject<void> = new ReplaySubject();

  @Sse('', { method: RequestMethod.POST })
  rush(@Body() { sku, buyers, buyerName, locked }: CrowdDto, @Req() { socket }: Request): Observable<MessageEvent> {
    const sale = `http://${socket.localAddress}:${socket.localPort}/seckill/${encodeURIComponent(sku)}`;
    const url = locked ? `${sale}/orders` : `${sale}/orders/unlocked`;
    return range(1, buyers).pipe(
      mergeMap((number) => order(url, `${buyerName} ${number}`), BUYERS_AT_ONCE),
      bufferTime(REPORT_EVERY_MS),
      filter((answers) => answers.length > 0),
      map((answers) => ({ data: answers })),
      takeUntil(this.closing),
    );
  }

  /** The first of the shutdown hooks, so the buyers leave before the server and the locks turn them away. */
  onModuleDestroy(): void {
    this.closing.next();
  }
}
