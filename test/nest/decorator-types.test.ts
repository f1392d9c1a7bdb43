import { resolve } from 'node:path';
import { describe, expect, test } from '@jest/globals';
import ts from 'typescript';

const PRELUDE = `
  import { applyDecorators, Body, type ExecutionContext, Param, Post } from '@nestjs/common';
  import { type LockBusyError, Locked } from 'nestjs-redis-lock';
  import { type Observable, of } from 'rxjs';
  interface Order { userId: string }
  type Same<A, B> = (<T>() => T extends A ? 1 : 2) extends <T>() => T extends B ? 1 : 2 ? true : false;
  declare function exactly<Expected>(): <Actual>(value: Actual, ...fits: Same<Actual, Expected> extends true ? [] : [never]) => string;
`;

const accepted = {
  'a key function of every argument': `
    @Locked({ key: ([sku, order]) => exactly<string>()(sku) + exactly<Order>()(order) })
    async place(sku: string, order: Order) {}`,
  'a key function of only the first argument': `
    @Post() @Locked({ key: ([sku]) => exactly<string>()(sku), ttl: '10s', wait: 2000 })
    async place(@Param('sku') sku: string, @Body() order: Order) {}`,
  'a key function of only a later argument': `
    @Locked({ key: ([, { userId }]) => exactly<string>()(userId) })
    async place(sku: string, order: Order, note?: string) {}`,
  'a key function of the whole tuple': `
    @Locked({ key: (args) => exactly<[sku: string, count: number]>()(args) })
    async place(sku: string, count: number) {}`,
  'a key function of no argument': `@Locked({ key: () => 'k' }) async place(sku: string) {}`,
  'a key function of the context': `
    @Locked({ key: (_, context) => exactly<ExecutionContext | undefined>()(context) })
    async place(sku: string) {}`,
  'optional, default and rest parameters': `
    @Locked({ key: ([sku, count, ...tags]) => exactly<number | undefined>()(count) + exactly<string[]>()(tags) + sku })
    async place(sku: string, count = 1, ...tags: string[]) {}`,
  'several keys': `@Locked({ key: ([from, to]) => [from, to] }) async move(from: string, to: string) {}`,
  'a fixed key on a method with parameters': `
    @Locked({ key: 'k', onBusy: 'skip', minHold: '1s' }) async place(sku: string) { return 1; }`,
  'a method that returns an Observable': `
    @Locked({ key: ([sku]) => sku }) watch(sku: string): Observable<number> { return of(1); }`,
  'an unannotated method that returns a promise': `@Locked({ key: 'k' }) load() { return Promise.resolve(1); }`,
  'a private method': `@Locked({ key: ([sku]) => sku }) private async place(sku: string) {}`,
  'a generic method': `@Locked({ key: 'k' }) async echo<T>(value: T): Promise<T> { return value; }`,
  'a generic method with a key function': `
    @Locked({ key: ([sku]) => sku }) async echo<T>(sku: string, value: T): Promise<T> { return value; }`,
  'an overloaded method': `
    find(id: string): Promise<string>;
    find(id: number): Promise<number>;
    @Locked({ key: ([id]) => String(id) }) async find(id: string | number) { return id; }`,
  'a key function of the instance, with its private members': `
    constructor(private readonly tenant: string) {}
    @Locked({ key: ([sku], _, self) => exactly<Subject>()(self) + self.tenant + sku }) async place(sku: string) {}`,
  'options for each call': `
    limit = 3;
    @Locked({ key: 'k', options: ([, signal], context, self) => ({
      signal, limit: self.limit, mode: exactly<ExecutionContext | undefined>()(context) ? 'read' : 'write',
    }) })
    async place(sku: string, signal: AbortSignal) {}`,
  "an onBusy that gives the method's result": `
    @Locked({ key: 'k', onBusy: (error, [sku], self) => ({
      status: 'busy', why: exactly<LockBusyError>()(error) + exactly<string>()(sku) + exactly<Subject>()(self),
    }) })
    async place(sku: string): Promise<{ status: 'done' | 'busy'; why?: string }> { return { status: 'done' }; }`,
  'an async onBusy on an unannotated method': `@Locked({ key: 'k', onBusy: async () => 0 }) async count() { return 1; }`,
  'an onBusy that throws': `@Locked({ key: 'k', onBusy: (error) => { throw error; } }) async count() { return 1; }`,
  'an onBusy that calls another method': `
    cached() { return 0; }
    @Locked({ key: 'k', onBusy: (_, __, self) => self.cached() }) async count() { return 1; }`,
  'an onBusy that gives an Observable': `
    @Locked({ key: 'k', onBusy: () => of(0) }) watch(): Observable<number> { return of(1); }`,
  'explicit arguments': `@Locked<[string]>({ key: ([sku]) => sku }) async place(sku: string) {}`,
  'composition with an annotated instance': `
    tenant = 'acme';
    @(applyDecorators(Locked({ key: (_, __, self: Subject) => self.tenant }))) async place(sku: string) {}`,
  'composition with applyDecorators': `@(applyDecorators(Post(), Locked({ key: 'k' }))) async place(sku: string) {}`,
};

const refused: Record<string, [source: string, complaint: RegExp]> = {
  'a misspelt field': [
    `@Locked({ key: ([order]) => order.userID }) async place(order: Order) {}`,
    /'userID' does not exist on type 'Order'/,
  ],
  'an argument that the method does not have': [
    `@Locked({ key: ([, order]) => String(order) }) async place(sku: string) {}`,
    /has no element at index '1'/,
  ],
  'a key that is a number': [
    `@Locked({ key: ([id]) => id }) async place(id: number) {}`,
    /'number' is not assignable to type 'LockKey'/,
  ],
  'a key that may be undefined': [
    `@Locked({ key: ([sku]) => sku }) async place(sku?: string) {}`,
    /'undefined' is not assignable to type 'LockKey'/,
  ],
  'an async key function': [`@Locked({ key: async () => 'k' }) async place() {}`, /Promise<string>/],
  'a synchronous method': [`@Locked({ key: 'k' }) count() { return 1; }`, /'number' is not assignable to type/],
  'a method that returns nothing': [`@Locked({ key: 'k' }) reset() {}`, /'void' is not assignable to type/],
  'a property': [`@Locked({ key: 'k' }) place = async () => {};`, /signature of property decorator/],
  'a signal': [`@Locked({ key: 'k', signal: AbortSignal.abort() }) async place() {}`, /'signal' does not exist/],
  'an unknown onBusy': [`@Locked({ key: 'k', onBusy: 'retry' }) async place() {}`, /"retry"/],
  'a member that the instance lacks': [
    `@Locked({ key: (_, __, self) => self.tenant }) async place() {}`,
    /'tenant' does not exist on type 'Subject'/,
  ],
  'an onBusy with another result': [
    `@Locked({ key: 'k', onBusy: () => 'busy' }) async count() { return 1; }`,
    /'string' is not assignable to type 'number/,
  ],
  'async options': [`@Locked({ key: 'k', options: async () => ({ ttl: 500 }) }) async place() {}`, /Promise</],
  'a missing key': [`@Locked({ ttl: '5s' }) async place() {}`, /'key' is missing/],
};

// One program for every case, since loading Nest's declarations is most of the cost.
const members = [...Object.values(accepted), ...Object.values(refused).map(([source]) => source)];
const pathOf = (member) => resolve(`test/nest/case-${members.indexOf(member)}.ts`);
const files = new Map(members.map((member) => [pathOf(member), `${PRELUDE} export class Subject { ${member} }`]));

const { config } = ts.readConfigFile('tsconfig.json', ts.sys.readFile);
const { options } = ts.parseJsonConfigFileContent(config, ts.sys, resolve('.'));
const host = ts.createCompilerHost(options);
host.readFile = (path) => files.get(path) ?? ts.sys.readFile(path);
const program = ts.createProgram([...files.keys()], options, host);

function complaintsAbout(member) {
  const file = program.getSourceFile(pathOf(member));
  return [...program.getSyntacticDiagnostics(file), ...program.getSemanticDiagnostics(file)]
    .map(({ messageText }) => ts.flattenDiagnosticMessageText(messageText, '\n'))
    .join('\n');
}

describe('the compiler, given @Locked,', () => {
  test.each(Object.entries(accepted))('accepts %s', (_, member) => {
    expect(complaintsAbout(member)).toBe('');
  });

  test.each(Object.entries(refused))('refuses %s', (_, [member, complaint]) => {
    expect(complaintsAbout(member)).toMatch(complaint);
  });
});
