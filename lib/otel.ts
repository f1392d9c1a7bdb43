export { instrumentLocks, type TelemetryProviders } from './otel/instrument-locks.js';
