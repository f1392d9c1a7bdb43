import { type IncomingMessage, request } from 'node:http';
import { json } from 'node:stream/consumers';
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
  readonly instance: string;
  readonly waitedMs: number;
}

async function order(url: string, userId: string): Promise<Answer> {
  const sentAt = performance.now();
  const response = await new Promise<IncomingMessage>((resolve, reject) => {
    request(url, { method: 'POST', headers: { 'Content-Type': 'application/json' } }, resolve)
      .on('error', reject)
      .end(JSON.stringify({ userId }));
  });
  const { code = 'ORDERED' } = (await json(response)) as { code?: string };
  const instance = String(response.headers['x-instance']);
  return { userId, outcome: code, instance, waitedMs: performance.now() - sentAt };
}

/**
 * The page's buyers. A browser opens only six connections to a host, which is no rush, so the app sends the orders to
 * its own port and streams the answers to the page. It stops ordering when the page hangs up.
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
