import { type ArgumentsHost, HttpException } from '@nestjs/common';
import { BaseExceptionFilter, type HttpAdapterHost, type ModulesContainer } from '@nestjs/core';
import { findGateways, findMessageControllers } from '../discovery.js';
import type { PublicError } from './stand-in.js';

/** How one kind of client is told of an error. */
export interface Transport {
  toException(body: PublicError): Error;
  /** What Nest does with an exception that no filter catches. */
  answer(exception: unknown, host: ArgumentsHost): unknown;
}

/** By the type of the execution context. */
export type Transports = ReadonlyMap<string, Transport>;

export const TRANSPORTS = Symbol('Transports');

const graphql: Transport = {
  // graphql-js copies `extensions` from any error that a resolver throws.
  toException: ({ code, message }) => Object.assign(new Error(message), { extensions: { code } }),
  answer(exception) {
    throw exception;
  },
};

/** The packages for microservices and gateways are optional, so each is loaded only for an app that uses it. */
export async function loadTransports(modules: ModulesContainer, adapterHost: HttpAdapterHost): Promise<Transports> {
  const transports = new Map([['graphql', graphql]]).set('http', {
    toException: (body) => new HttpException(body, body.statusCode),
    answer: (exception, host) => new BaseExceptionFilter(adapterHost.httpAdapter).catch(exception, host),
  });
  if (findMessageControllers(modules).length > 0) {
    const { BaseRpcExceptionFilter, RpcException } = await import('@nestjs/microservices');
    transports.set('rpc', {
      toException: ({ code, message }) => new RpcException({ status: 'error', code, message }),
      answer: (exception, host) => new BaseRpcExceptionFilter().catch(exception, host),
    });
  }
  if (findGateways(modules).length > 0) {
    const { BaseWsExceptionFilter, WsException } = await import('@nestjs/websockets');
    transports.set('ws', {
      toException: ({ code, message }) => new WsException({ status: 'error', code, message }),
      answer: (exception, host) => new BaseWsExceptionFilter().catch(exception, host),
    });
  }
  return transports;
}
