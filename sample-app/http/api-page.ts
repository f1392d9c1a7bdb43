import type { INestApplication } from '@nestjs/common';
import { DocumentBuilder, SwaggerModule } from '@nestjs/swagger';

const INTRODUCTION = `The nestjs-redis-lock sample app. Open a route and press **Execute**: from top to bottom, each
example works as given. Every error has a \`code\`. Any route can answer 400 \`BAD_REQUEST\` for bad input, and 503
\`LOCK_UNAVAILABLE\` or \`DATA_UNAVAILABLE\` while Redis is out of reach.`.replaceAll('\n', ' ');

/** Serves the OpenAPI page at /docs. */
export function serveApiPage(app: INestApplication): void {
  const api = new DocumentBuilder().setTitle('Flash sale').setDescription(INTRODUCTION).build();
  SwaggerModule.setup('docs', app, () => SwaggerModule.createDocument(app, api), {
    customSiteTitle: 'API · nestjs-redis-lock',
    // With deep links, each route that is opened would cost one more press of the Back button.
    swaggerOptions: { deepLinking: false, tryItOutEnabled: true },
  });
}
