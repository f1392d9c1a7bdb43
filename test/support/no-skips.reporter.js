/** Fails the run when a test was skipped. Plain JavaScript, because jest loads reporters without a transform. */
export default class NoSkipsReporter {
  #skipped = 0;

  onRunComplete(_contexts, { numPendingTests, numTodoTests }) {
    this.#skipped = numPendingTests + numTodoTests;
    if (this.#skipped > 0) console.error(`${this.#skipped} skipped: in CI every test must run.`);
  }

  getLastError() {
    return this.#skipped > 0 ? new Error('Tests were skipped') : undefined;
  }
}
