// The public types. After a change that was meant, refresh this file with `npm run api`, and review it.

declare module 'kube-inventory' {
    export {
        IncompleteError,
        InputError,
        connect,
        healthOf,
        originOf,
        parseManifests,
        setOrigin,
        type Action,
        type AdoptOptions,
        type AdoptSource,
        type ApplyOptions,
        type Change,
        type Cluster,
        type DeleteOptions,
        type DiffOptions,
        type EntryStatus,
        type ExportOptions,
        type FieldChange,
        type Inventory,
        type InventoryEvent,
        type InventoryId,
        type KubeConfigLike,
        type ListOptions,
        type Listing,
        type Manifest,
        type Membership,
        type ObjectHealth,
        type ObjectId,
        type ObjectInput,
        type Overview,
        type OverviewOptions,
        type OwnerProblem,
        type PastRun,
        type ReadOptions,
        type Reason,
        type RecordOptions,
        type Result,
        type RunOptions,
        type Skipped,
        type State,
        type Summary,
        type Untracked,
        type UntrackedListing,
        type WaitOptions,
    };
}

declare module 'kube-inventory/helm' {
    export {
        renderChart,
        type ChartContext,
        type ChartOptions,
        type RenderedChart,
    };
}

declare module 'kube-inventory/operator' {
    export {
        Stalled,
        Waiting,
        createLoop,
        createReconciler,
        operatorRbac,
        runController,
        runOperator,
        statusSchema,
        type Capabilities,
        type Condition,
        type Context,
        type ControllerEvent,
        type ControllerOptions,
        type Loop,
        type LoopOptions,
        type Member,
        type OperatorLogger,
        type OperatorOptions,
        type Outcome,
        type OwnStatus,
        type Owner,
        type OwnerEvent,
        type RbacOptions,
        type Reconciler,
        type ReconcilerOptions,
        type Rendered,
        type Settings,
        type Step,
    };
}

declare module 'kube-inventory/testing' {
    export {
        startControlPlane,
        startKubelet,
        testRender,
        type ClusterAccess,
        type ControlPlane,
        type Kubelet,
        type KubeletOptions,
        type PodScript,
        type TestPod,
        type TestRenderOptions,
    };
}

type Action = 'created' | 'updated' | 'unchanged' | 'adopted' | 'recorded' | 'deleted' | 'released' | 'held' | 'waiting' | 'failed';

interface AdoptOptions extends RunOptions {
    createNamespace?: boolean;
    takeOver?: boolean;
    absorbManagers?: readonly string[];
    retire?: boolean;
}

type AdoptSource = readonly ObjectInput[] | {
    names: readonly string[];
} | {
    selector: string;
} | {
    from: string;
} | {
    untracked: true;
};

interface ApplyOptions extends DeleteOptions {
    createNamespace?: boolean;
    prune?: boolean;
    allowEmpty?: boolean;
    full?: boolean;
    pruneFirst?: boolean;
    maxPrune?: number;
    inputs?: string;
    absorbManagers?: readonly string[];
    wait?: boolean;
    adopt?: boolean;
    takeOver?: boolean;
}

type Awaitable<T> = T | Promise<T>;

interface Capabilities {
    version: string;
    apiVersions: string[];
}

interface Change extends ObjectId {
    action: Action;
    reason?: Reason;
    message?: string;
    wrote?: 'created' | 'updated';
    hook?: string;
    wave?: number;
    dependsOn?: string[];
    fields?: FieldChange[];
}

type ChartContext = Pick<Context, 'name' | 'namespace' | 'inventory' | 'signal' | 'read' | 'get' | 'capabilities' | 'seed' | 'event'>;

interface ChartOptions {
    chart: string;
    repo?: string;
    version?: string;
    plainHttp?: boolean;
    releaseName?: string;
    namespace?: string;
    valuesFiles?: readonly string[];
    values?: unknown;
    set?: readonly string[];
    setString?: readonly string[];
    sensitive?: readonly string[];
    lookup?: boolean;
    confined?: boolean;
}

interface Cluster {
    inventory(id: InventoryId): Inventory;
    list(options?: OverviewOptions): Promise<Overview>;
    untracked(options?: ReadOptions & {
        namespace?: string;
    }): Promise<UntrackedListing>;
    owner(object: string, options?: ReadOptions & {
        namespace?: string;
    }): Promise<Membership>;
}

interface ClusterAccess {
    cluster: Cluster;
    kubeconfig: string;
}

interface Condition {
    type: 'Ready';
    status: 'True' | 'False' | 'Unknown';
    reason: ReadyReason | (string & Record<never, never>);
    message: string;
    observedGeneration: number;
    lastTransitionTime: string;
}

declare function connect(kubeConfig?: KubeConfigLike): Cluster;

interface Container {
    name: string;
    image: string;
}

interface Context {
    name: string;
    namespace: string;
    inventory: {
        namespace: string;
        name: string;
        nextRollout: 'install' | 'upgrade';
        inputs?: string;
        adopts: boolean;
    };
    signal: AbortSignal;
    read: <T = Manifest>(object: TypeMeta & {
        namespace?: string;
        name: string;
    }) => Promise<T | undefined>;
    list: <T = Manifest>(objects: TypeMeta & {
        namespace?: string;
        selector?: string;
    }) => Promise<T[]>;
    serves: (kind: TypeMeta) => Promise<boolean>;
    capabilities: () => Promise<Capabilities>;
    get: (path: string) => Promise<{
        status: number;
        body: unknown;
    }>;
    seed: () => Promise<Buffer>;
    event: (event: OwnerEvent) => void;
}

type ControllerEvent = {
    type: 'standby';
} | {
    type: 'leading';
} | {
    type: 'step';
    owner: ObjectId;
    outcome: Partial<Outcome>;
    durationMs: number;
} | {
    type: 'gone';
    owner: ObjectId;
} | {
    type: 'orphans';
    orphans: {
        inventory: InventoryId;
        message: string;
    }[];
} | {
    type: 'warning';
    message: string;
};

interface ControllerOptions<O = Owner> extends LoopOptions<O> {
    apiVersion: string;
    kind: string;
    selector?: string;
    lease?: LeaseOptions;
}

interface ControlPlane extends ClusterAccess {
    hasControllerManager: boolean;
    serviceAccount: (account: {
        namespace: string;
        name: string;
    }) => Promise<ClusterAccess>;
    stop: () => Promise<void>;
}

declare function createLoop<O = Owner>(cluster: Cluster, options: LoopOptions<O>): Loop;

declare function createReconciler<O = Owner, State = any>(cluster: Cluster, options: ReconcilerOptions<O, State>): Reconciler;

interface DeleteOptions extends RunOptions {
    dangerousDeleteContents?: boolean;
    hooks?: boolean;
}

interface DiffOptions extends ApplyOptions {
    readOnly?: boolean;
}

interface EntryStatus extends ObjectId {
    state: State;
    health?: 'ready' | 'waiting' | 'failed';
    assumed?: true;
    healthMessage?: string;
    message?: string;
    next?: string;
    phase?: 'pending' | 'deleting';
    error?: string;
    held?: string;
    outdated?: true;
    wave?: number;
    dependsOn?: string[];
    hook?: string;
    deprecated?: string;
    role?: 'shared' | 'patch';
    holders?: InventoryId[];
    finalizers?: string[];
    editors?: {
        manager: string;
        time?: string;
    }[];
    createdAt?: string;
}

interface ExportOptions extends ReadOptions {
    showSecrets?: boolean;
    onEvent?: (event: InventoryEvent) => void;
}

interface FieldChange {
    path: string;
    before?: unknown;
    after?: unknown;
}

interface Heading {
    owner?: LedgerOwner;
    ownerProblem?: OwnerProblem;
    lock?: {
        holder: string;
        since: string;
    };
    lastRun?: LastRun;
    createdAt?: string;
}

declare function healthOf(object: ObjectInput): ObjectHealth;

declare class IncompleteError extends Error {
    readonly name: string;
    readonly result: Result;
    constructor(result: Result, options?: ErrorOptions);
}

declare class InputError extends Error {
    readonly name: string;
    readonly problems: readonly string[];
    constructor(problems: string | readonly string[]);
}

interface Inventory {
    apply(objects: readonly ObjectInput[] | Promise<readonly ObjectInput[]>, options?: ApplyOptions): Promise<Result>;
    diff(objects: readonly ObjectInput[] | Promise<readonly ObjectInput[]>, options?: DiffOptions): Promise<Result>;
    delete(options?: DeleteOptions): Promise<Result>;
    wait(options?: WaitOptions): Promise<Result>;
    list(options?: ListOptions): Promise<Listing>;
    record(objects: readonly ObjectInput[], options?: RecordOptions): Promise<Result>;
    adopt(source: AdoptSource, options?: AdoptOptions): Promise<Result>;
    export(options?: ExportOptions): Promise<Manifest[]>;
    release(members: readonly string[] | 'all', options?: RunOptions): Promise<Result>;
}

type InventoryEvent = {
    type: 'plan';
    changes: readonly Change[];
} | {
    type: 'change';
    change: Change;
} | {
    type: 'waiting';
    message: string;
    object?: ObjectId;
} | {
    type: 'warning';
    message: string;
    object?: ObjectId;
};

interface InventoryId {
    namespace: string;
    name: string;
}

type JsonObject = Record<string, unknown>;

interface KubeConfigLike {
    getCurrentCluster(): {
        server: string;
    } | null;
    applyToHTTPSOptions(options: RequestOptions): Promise<void>;
}

interface Kubelet {
    started: readonly {
        name: string;
        pod: TestPod;
        script: PodScript;
    }[];
    order: () => string[];
    play: (pod: TestPod, script: PodScript) => Promise<void>;
    stop: () => Promise<void>;
}

interface KubeletOptions {
    namespace?: string;
    script?: (pod: TestPod) => PodScript | undefined | Promise<PodScript | undefined>;
}

interface LastRun {
    verb: string;
    ok: boolean;
    at: string;
    message?: string;
    waiting?: true;
}

interface LeaseOptions {
    namespace: string;
    name: string;
    durationMs?: number;
}

interface LedgerOwner {
    apiVersion: string;
    kind: string;
    namespace?: string;
    name: string;
    uid: string;
    serviceAccountName?: string;
    finalized?: true;
}

interface ListenAddress {
    host?: string;
    port: number;
}

interface Listing extends Heading {
    inventory: InventoryId;
    exists: boolean;
    entries: EntryStatus[];
    history?: PastRun[];
}

interface ListOptions extends ReadOptions {
    ledgerOnly?: boolean;
    history?: boolean;
}

interface Loop {
    enqueue: (owner: ObjectInput) => void;
    stopped: Promise<void>;
}

interface LoopOptions<O = Owner> {
    reconcile: (owner: O, step: Step) => Promise<Partial<Outcome> | undefined>;
    signal?: AbortSignal;
    namespace?: string;
    concurrency?: number;
    timeoutMs?: number;
    onEvent?: (event: ControllerEvent) => unknown;
}

interface Manifest {
    apiVersion: string;
    kind: string;
    metadata: {
        name: string;
        namespace?: string;
        labels?: Record<string, string>;
        annotations?: Record<string, string>;
        [field: string]: unknown;
    };
    [field: string]: unknown;
}

interface Member extends ObjectId {
    health: 'ready' | 'waiting' | 'failed';
    upToDate: boolean;
    healthMessage?: string;
    object?: Manifest;
}

interface Membership {
    inventory: InventoryId | null;
    exists?: false;
    via?: ObjectId;
    holders?: InventoryId[];
    patchedBy?: InventoryId[];
}

interface MetricsRegistry {
    metrics: () => Promise<string>;
    getSingleMetric: (name: string) => unknown;
}

interface ObjectHealth {
    health: 'ready' | 'waiting' | 'failed';
    message?: string;
    assumed?: true;
}

interface ObjectId {
    apiVersion: string;
    kind: string;
    namespace?: string;
    name: string;
    uid?: string;
}

type ObjectInput = Typed | (Typed & JsonObject);

type OperatorLogger = Record<'debug' | 'info' | 'warn' | 'error', (fields: object, message: string) => void>;

interface OperatorOptions {
    name: string;
    namespace: string;
    controllers: readonly Omit<ControllerOptions<any>, 'signal' | 'lease'>[];
    listen?: string | ListenAddress;
    signal?: AbortSignal;
    leaseDurationMs?: number;
    logger?: OperatorLogger;
    logLevel?: keyof OperatorLogger;
    registry?: MetricsRegistry;
}

declare function operatorRbac(options: RbacOptions): Manifest[];

declare function originOf(object: object): string | undefined;

interface Outcome {
    inventory: InventoryId;
    conditions: Condition[];
    requeueAfterMs?: number;
    changes: Change[];
    error?: Error;
    warnings: string[];
}

interface Overview {
    inventories: Summary[];
    ownerProblem?: OwnerProblem;
}

interface OverviewOptions extends ReadOptions {
    namespace?: string;
    owner?: string;
    ledgerOnly?: boolean;
    check?: boolean;
}

interface Owner {
    apiVersion: string;
    kind: string;
    metadata: {
        name: string;
        namespace?: string;
        uid: string;
        resourceVersion?: string;
        generation?: number;
        generateName?: string;
        creationTimestamp?: string;
        deletionTimestamp?: string;
        deletionGracePeriodSeconds?: number;
        labels?: Record<string, string>;
        annotations?: Record<string, string>;
        finalizers?: string[];
        ownerReferences?: (OwnerReference & {
            blockOwnerDeletion?: boolean;
        })[];
    };
    [field: string]: unknown;
}

interface OwnerEvent {
    type: 'Normal' | 'Warning';
    reason: string;
    message: string;
}

interface OwnerProblem {
    reason: 'orphaned' | 'not-ready';
    message: string;
    next: string;
}

interface OwnerReference {
    apiVersion: string;
    kind: string;
    name: string;
    uid: string;
    controller?: boolean;
}

interface OwnStatus {
    fields?: Record<string, unknown>;
    conditions?: readonly {
        type: string;
        status: string;
        reason: string;
        message?: string;
    }[];
    ready?: {
        status: 'True' | 'False' | 'Unknown';
        reason: string;
        message?: string;
    };
}

declare function parseManifests(text: string, options?: {
    source?: string;
}): Manifest[];

interface PastRun {
    at: string;
    verb: string;
    ok: boolean;
    user?: string;
    revision?: string;
    counts: Record<string, number>;
}

declare const POD_SCRIPTS: readonly [
    "ok",
    "fail",
    "crash",
    "missing",
    "hang",
    "unschedulable"
];

type PodScript = (typeof POD_SCRIPTS)[number];

interface RbacOptions {
    name: string;
    namespace: string;
    owners: readonly string[];
    members?: readonly string[];
    reads?: readonly string[];
    patches?: readonly string[];
    tenantMembers?: readonly string[];
    binds?: readonly string[];
    inspectNamespaces?: boolean;
    watchNamespace?: string;
}

interface ReadOptions {
    signal?: AbortSignal;
    timeoutMs?: number;
    concurrency?: number;
}

type ReadyReason = 'Applied' | 'Progressing' | 'Suspended' | 'PreflightFailed' | 'RenderFailed' | 'ApplyFailed' | 'Unhealthy' | 'Deleting' | 'DeleteFailed';

type Reason = 'missing' | 'recreated' | 'drifted' | 'once' | 'create-only' | 'completed' | 'taken-over' | 'already-gone' | 'hook-succeeded' | 'replaced' | 'moved' | 'keep' | 'shared' | 'patch' | 'protected' | 'in-use' | 'requested' | 'no-prune' | 'apply-failed' | 'rejected' | 'forbidden' | 'immutable' | 'conflict' | 'unavailable' | 'terminating' | 'blocked' | 'not-ready' | 'superseded' | 'timeout' | 'aborted' | 'lock-lost';

interface Reconciler {
    (owner: ObjectInput, step?: Step): Promise<Outcome>;
    readonly ledgerNamespace?: string;
}

interface ReconcilerOptions<O = Owner, State = any> {
    ledgerNamespace: string;
    render: (owner: O, context: Context) => Awaitable<Rendered<State>>;
    preflight?: (owner: O, context: Context) => unknown;
    status?: (step: {
        owner: O;
        members: Member[];
        ready: Condition;
        revision?: string;
        state?: State;
    }, context: Context) => Awaitable<OwnStatus | undefined>;
    statusReadsMembers?: boolean;
    finalize?: (owner: O, context: Context) => Awaitable<Unfinished | undefined | void>;
    onStatus?: (status: {
        owner: O;
        objects: readonly ObjectInput[];
        conditions: Condition[];
        error: Error | null;
    }) => unknown;
    settings?: (owner: O) => Awaitable<Settings>;
    writeStatus?: boolean;
    finalizer?: string;
    lockTtlMs?: number;
}

interface RecordOptions extends DeleteOptions {
    createNamespace?: boolean;
    prune?: boolean;
    allowEmpty?: boolean;
    maxPrune?: number;
}

declare function renderChart(context: ChartContext, options: ChartOptions): Promise<RenderedChart>;

type Rendered<State = unknown> = readonly ObjectInput[] | RenderedSet<State> | {
    record: readonly ObjectInput[];
};

interface RenderedChart {
    objects: Manifest[];
    inputs: string;
    sensitive: string[];
    namespace: string;
}

interface RenderedSet<State = unknown> {
    objects: readonly ObjectInput[];
    namespace?: string;
    state?: State;
    requeueAfterMs?: number;
    inputs?: string;
    revision?: string;
    sensitive?: readonly string[];
}

interface Result {
    inventory: InventoryId;
    ok: boolean;
    changes: Change[];
    dryRun?: true;
    error?: string;
    notice?: string;
    skipped?: Skipped[];
    retirement?: {
        steps: string[];
        done: boolean;
    };
}

declare function runController<O = Owner>(cluster: Cluster, given: ControllerOptions<O>): Promise<void>;

declare function runOperator(cluster: Cluster, options: OperatorOptions): Promise<void>;

interface RunOptions extends WaitOptions {
    lockTtlMs?: number;
    dryRun?: boolean;
    revision?: string;
    sensitive?: readonly string[];
}

declare function setOrigin(object: object, origin: string): void;

interface Settings {
    serviceAccountName?: string;
    intervalMs?: number;
    wait?: boolean;
    prune?: boolean;
    pruneFirst?: boolean;
    maxPrune?: number;
    dangerousDeleteContents?: boolean;
    adopt?: boolean;
    adoptLegacy?: {
        kinds: readonly string[];
        selector?: string;
        fieldManagers?: readonly string[];
    };
    ownerReferences?: boolean;
    allowEmpty?: boolean;
    suspend?: boolean;
    retain?: boolean;
}

interface Skipped extends ObjectId {
    reason: 'not-found' | 'controlled' | 'not-member' | 'terminating' | 'protected' | 'managed' | 'hook' | 'not-compared';
    message: string;
}

declare class Stalled extends Error {
    readonly name: string;
    readonly reason: string;
    constructor(message: string, options?: ErrorOptions & {
        reason?: string;
    });
}

declare function startControlPlane(): Promise<ControlPlane>;

declare function startKubelet({ kubeconfig }: {
    kubeconfig: string;
}, { namespace, script }?: KubeletOptions): Promise<Kubelet>;

type State = 'present' | 'completed' | 'drifted' | 'missing' | 'replaced' | 'moved' | 'terminating' | 'pending' | 'unknown';

declare const statusSchema: {
    type: 'object';
    properties: Record<string, JsonObject>;
};

interface Step {
    signal?: AbortSignal;
    loop?: object;
}

interface Summary extends InventoryId, Heading {
    entryCount: number;
    revision?: string;
    deprecated?: string[];
    error?: string;
    attention?: string[];
}

type TestOwner<O> = O | (Partial<Omit<O, 'metadata'>> & {
    metadata: Partial<Owner['metadata']> & {
        name: string;
    };
});

interface TestPod {
    metadata: {
        name: string;
        namespace: string;
        uid: string;
        labels?: Record<string, string>;
        deletionTimestamp?: string;
    };
    spec: {
        containers: Container[];
        restartPolicy?: string;
    };
    status?: {
        phase?: string;
    };
}

declare function testRender<O = Owner>(options: Pick<ReconcilerOptions<O>, 'render'> & Partial<ReconcilerOptions<O>>, given: NoInfer<TestOwner<O>>, { objects, capabilities, inventory, onEvent }?: TestRenderOptions): Promise<Manifest[]>;

interface TestRenderOptions {
    objects?: readonly ObjectInput[];
    capabilities?: Partial<Capabilities>;
    inventory?: Partial<Context['inventory']>;
    onEvent?: (event: OwnerEvent) => void;
}

interface Typed {
    apiVersion?: string;
    kind?: string;
    metadata?: object;
}

interface TypeMeta {
    apiVersion: string;
    kind: string;
}

interface Unfinished {
    retryAfterMs: number;
    message?: string;
}

interface Untracked extends ObjectId {
    createdAt?: string;
    createdBy?: string;
    managedBy?: string;
    markedFor?: string;
}

interface UntrackedListing {
    untracked: Untracked[];
    unread?: string[];
}

declare class Waiting extends Error {
    readonly name: string;
    readonly reason: string;
    readonly retryAfterMs: number | undefined;
    constructor(message: string, options?: ErrorOptions & {
        reason?: string;
        retryAfterMs?: number;
    });
}

interface WaitOptions extends ReadOptions {
    onEvent?: (event: InventoryEvent) => void;
}
