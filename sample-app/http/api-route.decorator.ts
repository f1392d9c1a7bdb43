import { applyDecorators, type Type } from '@nestjs/common';
import { ApiOperation, ApiResponse } from '@nestjs/swagger';

export interface RouteDescription {
  readonly summary: string;
  /** What the route shows about locks, and what to do before its example works. */
  readonly description: string;
  /** By status: the type of a success, or the codes of a refusal. */
  readonly responses: Record<number, Type | [Type] | string>;
}

/** Describes a route in the OpenAPI page. */
export const ApiRoute = ({ summary, description, responses }: RouteDescription): MethodDecorator =>
  applyDecorators(
    ApiOperation({ summary, description }),
    ...Object.entries(responses).map(([status, reply]) =>
      ApiResponse({ status: Number(status), [typeof reply === 'string' ? 'description' : 'type']: reply }),
    ),
  );
