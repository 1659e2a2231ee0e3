// The keys that the decorators of @nestjs/swagger write. The decorators themselves would not do:
// they cannot read what the app has documented, or take back what another app in this process added.
// Without that package, these keys are never read.
const PARAMETERS = 'swagger/apiParameters';
const RESPONSES = 'swagger/apiResponse';
const EXTENSIONS = 'swagger/apiExtension';
const EXCLUSION = 'swagger/apiExcludeEndpoint';
/** The handler's own documentation, so that another app in this process starts from that again. */
const ORIGINAL = Symbol.for('nestjs-typeorm-idempotency.openapi');

export interface ApiResponse {
  description?: string;
  headers?: object;
  content?: object;
  type?: unknown;
  schema?: unknown;
}

export interface Documentation {
  parameters: { name?: string; in?: string }[];
  responses: Record<string, ApiResponse>;
}

/** What the app's own decorators say of a route. */
export function readOwnDocumentation(controller: object, handler: object): Documentation {
  const read = <T>(key: string | symbol): T | undefined => Reflect.getMetadata(key, handler) as T;
  const own = read<Documentation>(ORIGINAL) ?? {
    parameters: read<Documentation['parameters']>(PARAMETERS) ?? [],
    responses: read<Documentation['responses']>(RESPONSES) ?? {},
  };
  Reflect.defineMetadata(ORIGINAL, own, handler);
  // Swagger lets a method's response hide the controller's of the same status.
  const inherited = Reflect.getMetadata(RESPONSES, controller) as object;
  return { ...own, responses: { ...inherited, ...own.responses } };
}

export function writeDocumentation(
  handler: object,
  { parameters, responses, extensions }: Documentation & { extensions: object },
): void {
  const others = Reflect.getMetadata(EXTENSIONS, handler) as object;
  Reflect.defineMetadata(PARAMETERS, parameters, handler);
  Reflect.defineMetadata(RESPONSES, responses, handler);
  Reflect.defineMetadata(EXTENSIONS, { ...others, ...extensions }, handler);
}

/** For the module's own routes, which have no `@Param()` for Swagger to read. */
export function documentPath(handler: object, path: string): void {
  const parameters = [...path.matchAll(/:(\w+)/g)].map(([, name]) => ({
    name,
    in: 'path',
    required: true,
    schema: { type: 'string' },
  }));
  Reflect.defineMetadata(PARAMETERS, parameters, handler);
}

export function leaveUndocumented(handler: object): void {
  Reflect.defineMetadata(EXCLUSION, { disable: true }, handler);
}
