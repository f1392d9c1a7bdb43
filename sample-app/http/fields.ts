// Each kind of field once: how it is read, checked and shown in the OpenAPI page.
import { applyDecorators } from '@nestjs/common';
import { ApiProperty } from '@nestjs/swagger';
import { Transform } from 'class-transformer';
import { ValidateBy } from 'class-validator';

const MAX_NAME_LENGTH = 200;
const MAX_COUNT = 1_000_000_000;

const mustBe = (description: string, validate: (value: unknown) => boolean): PropertyDecorator =>
  ValidateBy({ name: 'mustBe', validator: { validate, defaultMessage: () => `$property must be ${description}` } });

// Half a surrogate pair has no UTF-8 form, so Redis could not tell two such names apart.
const isName = (value: unknown): boolean =>
  typeof value === 'string' && value.trim() !== '' && value.isWellFormed() && [...value].length <= MAX_NAME_LENGTH;

/** Text in any script. A whole number stands for its digits, so 42 and "42" are one name. */
export const IsName = (example: string): PropertyDecorator =>
  applyDecorators(
    Transform(({ value }) => (Number.isSafeInteger(value) ? String(value) : value)),
    mustBe(`text of 1 to ${MAX_NAME_LENGTH} characters, or a whole number of up to 15 digits`, isName),
    ApiProperty({ type: String, minLength: 1, maxLength: MAX_NAME_LENGTH, example }),
  );

/** A whole number, or its digits as a form sends them. */
export const IsCount = (example: number, minimum: number, maximum: number = MAX_COUNT): PropertyDecorator =>
  applyDecorators(
    Transform(({ value }) => (typeof value === 'string' && /^\d+$/.test(value) ? Number(value) : value)),
    mustBe(
      `a whole number from ${minimum} to ${maximum}`,
      (value) => typeof value === 'number' && Number.isInteger(value) && value >= minimum && value <= maximum,
    ),
    ApiProperty({ type: 'integer', minimum, maximum, example }),
  );
