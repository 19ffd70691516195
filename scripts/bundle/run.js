// Turns what tsc wrote into what users load. Each module here does its work as it is imported, so the order counts.
await import('./build-id.js');
await import('./page.js');
await import('./library.js');
// This comes last, since the age of its script tells whether the build is whole.
await import('./command.js');
