/** @typedef {{ product: string, stock: number, buyers: number, buyerName: string }} Choices */

export const form = document.querySelector('form');

/** `required` would accept a name of spaces, which the app refuses. */
function checkNames() {
  for (const input of form.querySelectorAll('[data-if-blank]')) {
    input.setCustomValidity(input.value.trim() ? '' : input.dataset.ifBlank);
  }
}

form.addEventListener('input', checkNames);

/** @type {() => Record<string, string>} */
export const readFields = () => Object.fromEntries(new FormData(form));

/** @type {(fields: Record<string, string>) => void} */
export function fillFields(fields) {
  for (const [name, value] of Object.entries(fields)) form.elements[name].value = value;
  checkNames();
}

/** @type {() => Choices} */
export function readChoices() {
  const { product, stock, buyers, buyerName } = readFields();
  return { product: product.trim(), stock: Number(stock), buyers: Number(buyers), buyerName: buyerName.trim() };
}
