const WHOLE_NUMBER = new Intl.NumberFormat('en', { maximumFractionDigits: 0, signDisplay: 'negative' });

/** @type {(number: number) => string} */
export const format = (number) => WHOLE_NUMBER.format(number);
