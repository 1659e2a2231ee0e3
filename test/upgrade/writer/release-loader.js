// Has the package's name stand for the sources of a released commit.
let entryPoint;

export function initialize(url) {
  entryPoint = url;
}

export function resolve(specifier, context, nextResolve) {
  return nextResolve(specifier === 'nestjs-typeorm-idempotency' ? entryPoint : specifier, context);
}
