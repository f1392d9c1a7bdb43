import { BadRequestException, Body, Controller, Get, HttpStatus, Param, Post, Put } from '@nestjs/common';
import { Locked } from 'nestjs-redis-lock';
import { ApiRoute } from '../http/api-route.decorator.js';
import { Refusal } from '../http/refusal.js';
import { AccountParams, BalanceDto, TransferDto } from './accounts.dto.js';
import { accountKey, AccountsRepository } from './accounts.repository.js';

@Controller()
export class AccountsController {
  constructor(private readonly accounts: AccountsRepository) {}

  @Post('transfers')
  @ApiRoute({
    summary: 'Move money under two locks',
    description:
      'Locks both accounts or neither, so a transfer the other way round cannot deadlock with this one. ' +
      'The accounts `savings` and `spending` start with 1,000 each. Open others with `PUT /accounts/{name}`.',
    responses: { 201: TransferDto, 404: 'NO_SUCH_ACCOUNT', 409: 'INSUFFICIENT_FUNDS, LOCK_BUSY, STALE_LOCK' },
  })
  @Locked({ key: ([{ from, to }]) => [accountKey(from), accountKey(to)] })
  async transfer(@Body() { from, to, amount }: TransferDto): Promise<TransferDto> {
    if (from === to) throw new BadRequestException('from and to must be different accounts');
    const [source, target] = await Promise.all([this.accounts.read(from), this.accounts.read(to)]);
    if (source < amount) throw new Refusal(HttpStatus.CONFLICT, 'INSUFFICIENT_FUNDS', 'The balance is too low.');
    await this.accounts.write([from, source - amount], [to, target + amount]);
    return { from, to, amount };
  }

  @Put('accounts/:name')
  @ApiRoute({
    summary: 'Open an account, or set its balance',
    description: "Takes the account's lock, so it cannot land in the middle of a transfer.",
    responses: { 200: BalanceDto, 409: 'LOCK_BUSY, STALE_LOCK' },
  })
  @Locked({ key: ([{ name }]) => accountKey(name) })
  async open(@Param() { name }: AccountParams, @Body() { balance }: BalanceDto): Promise<BalanceDto> {
    await this.accounts.write([name, balance]);
    return { balance };
  }

  @Get('accounts/:name')
  @ApiRoute({
    summary: 'See a balance',
    description: 'A single read needs no lock.',
    responses: { 200: BalanceDto, 404: 'NO_SUCH_ACCOUNT' },
  })
  async find(@Param() { name }: AccountParams): Promise<BalanceDto> {
    return { balance: await this.accounts.read(name) };
  }
}
