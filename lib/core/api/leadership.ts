/// <reference lib="esnext.disposable" preserve="true" />

/** A campaign to lead, as `lead` returns it. */
export interface Leadership extends AsyncDisposable {
  /** Whether this instance leads now. */
  readonly isLeader: boolean;
  /** Ends the campaign. A leader's signal aborts, and this resolves once its function has ended and let go. */
  stop(): Promise<void>;
}
