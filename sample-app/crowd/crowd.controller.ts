import { Body, Controller, type MessageEvent, Req, RequestMethod, Sse } from '@nestjs/common';
import { ApiExcludeController } from '@nestjs/swagger';
import type { Request } from 'express';
import { bufferTime, map, mergeMap, type Observable, range } from 'rxjs';
import { CrowdDto } from './crowd.dto.js';

const BUYERS_AT_ONCE = 30;
const REPORT_EVERY_MS = 50;

interface Answer {
  readonly userId: string;
  /** ORDERED, or the code of the refusal. */
  readonly outcome: string;
  readonly instance: string | null;
  readonly waitedMs: number;
}

async function order(url: string, userId: string): Promise<Answer> {
  const sentAt = performance.now();
  const response = await fetch(url, {
    method: 'POST',
    headers: { 'Content-Type': 'application/json' },
    body: JSON.stringify({ userId }),
  });
  const { code = 'ORDERED' } = (await response.json()) as { code?: string };
  return { userId, outcome: code, instance: response.headers.get('X-Instance'), waitedMs: performance.now() - sentAt };
}

/**
 * The page's buyers. A browser opens only six connections to a host, which is no rush, so the app sends the orders to
 * its own port and streams the answers to the page. The crowd goes home when the page does.
 */
@ApiExcludeController()
@Controller('crowd')
export class CrowdController {
  @Sse('', { method: RequestMethod.POST })
  rush(@Body() { sku, buyers, buyerName, locked }: CrowdDto, @Req() { socket }: Request): Observable<MessageEvent> {
    const sale = `http://${socket.localAddress}:${socket.localPort}/seckill/${encodeURIComponent(sku)}`;
    const url = locked ? `${sale}/orders` : `${sale}/orders/unlocked`;
    return range(1, buyers).pipe(
      mergeMap((number) => order(url, `${buyerName} ${number}`), BUYERS_AT_ONCE),
      bufferTime(REPORT_EVERY_MS),
      map((answers) => ({ data: answers })),
    );
  }
}
