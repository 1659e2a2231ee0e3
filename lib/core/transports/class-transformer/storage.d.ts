/** class-transformer's decorators have no public reader. `@nestjs/mapped-types` reads this too. */
declare module 'class-transformer/*/storage.js' {
  export const defaultMetadataStorage: unknown;
}
