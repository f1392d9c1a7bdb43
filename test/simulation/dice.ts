import { Random } from '../chaos/random.js';

export class Dice extends Random {
  chance(probability: number): boolean {
    return this.between(0, 1) < probability;
  }

  /** Each order of magnitude is equally likely, since races hide at every scale. */
  span(least: number, most: number): number {
    return least * (most / least) ** this.between(0, 1);
  }
}
