// Compares each entry point's API with its checked-in report. UPDATE_REPORTS=1 rewrites the reports.
import { Extractor, ExtractorConfig } from '@microsoft/api-extractor';
import { execFileSync } from 'node:child_process';
import { rmSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join, posix } from 'node:path';
import { manifest, root } from './project.js';

const scratch = join(root, '.build/api');

function emitDeclarations() {
  const tsc = createRequire(import.meta.url).resolve('typescript/bin/tsc');
  const flags = ['--emitDeclarationOnly', '--noCheck', '--outDir', join(scratch, 'dist/esm')];
  rmSync(scratch, { recursive: true, force: true });
  execFileSync(process.execPath, [tsc, '-p', 'tsconfig.esm.json', ...flags], {
    cwd: root,
    stdio: 'inherit',
  });
}

function matchesReport([subpath, target]) {
  const entryPoint = join(scratch, target.import.types);
  const config = ExtractorConfig.prepare({
    packageJsonFullPath: join(root, 'package.json'),
    configObject: {
      projectFolder: root,
      mainEntryPointFilePath: entryPoint,
      compiler: {
        overrideTsconfig: {
          files: [entryPoint],
          compilerOptions: {
            module: 'nodenext',
            types: ['node'],
            strict: true,
            skipLibCheck: true,
          },
        },
      },
      newlineKind: 'lf',
      apiReport: {
        enabled: true,
        reportFileName: subpath === '.' ? 'index' : posix.basename(subpath),
        reportFolder: join(root, 'test/package/reports'),
        reportTempFolder: scratch,
        // Some types derive from constants that are not exported, such as the table of problems.
        includeForgottenExports: true,
      },
      messages: {
        compilerMessageReporting: { default: { logLevel: 'error' } },
        extractorMessageReporting: { default: { logLevel: 'none' } },
        tsdocMessageReporting: { default: { logLevel: 'none' } },
      },
    },
  });
  const { succeeded } = Extractor.invoke(config, {
    localBuild: Boolean(process.env.UPDATE_REPORTS),
    printApiReportDiff: !process.env.UPDATE_REPORTS,
    messageCallback(message) {
      // Its advice is for another build system; ours is below.
      message.handled = /^console-(preamble|api-report-not-copied)$/.test(message.messageId);
    },
  });
  return succeeded;
}

emitDeclarations();
const entryPoints = Object.entries(manifest.exports).filter(([, target]) => target.import);
if (entryPoints.map(matchesReport).includes(false)) {
  console.error('The public API differs from its report. If that is meant: npm run update:reports');
  process.exitCode = 1;
}
