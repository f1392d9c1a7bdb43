import { BadRequestException, Body, Controller, Get, HttpStatus, Param, Post, Put } from '@nestjs/common';
import { ApiOperation } from '@nestjs/swagger';
import { Locked } from 'nestjs-redis-lock';
import { Refusal } from '../http/refusal.js';
import { AccountParams, BalanceDto, TransferDto } from './accounts.dto.js';
import { accountKey, AccountsRepository } from './accounts.repository.js';

@Controller()
export class AccountsController {
  constructor(private readonly accounts: AccountsRepository) {}

  /** Both keys or neither. A transfer the other way round at the same moment cannot deadlock with this one. */
  @Post('transfers')
  @ApiOperation({ summary: 'Move money under two locks' })
  @Locked({ key: ([{ from, to }]) => [accountKey(from), accountKey(to)] })
  async transfer(@Body() { from, to, amount }: TransferDto): Promise<TransferDto> {
    if (from === to) throw new BadRequestException('from and to must be different accounts');
    const [source, target] = await Promise.all([this.accounts.read(from), this.accounts.read(to)]);
    if (source < amount) throw new Refusal(HttpStatus.CONFLICT, 'INSUFFICIENT_FUNDS', 'The balance is too low.');
    await this.accounts.write([from, source - amount], [to, target + amount]);
    return { from, to, amount };
  }

  @Put('accounts/:name')
  @ApiOperation({ summary: 'Open an account, or set its balance' })
  @Locked({ key: ([{ name }]) => accountKey(name) })
  async open(@Param() { name }: AccountParams, @Body() { balance }: BalanceDto): Promise<BalanceDto> {
    await this.accounts.write([name, balance]);
    return { balance };
  }

  @Get('accounts/:name')
  @ApiOperation({ summary: 'See a balance' })
  async find(@Param() { name }: AccountParams): Promise<BalanceDto> {
    return { balance: await this.accounts.read(name) };
  }
}
