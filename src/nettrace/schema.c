// The fields of the runtime's events are those of its manifest, ClrEtwAll.man. Their names are the
// ones that PerfView shows and that dotnet-trace's stopping events use.
#include "nettrace/schema.h"

// clang-format off
#define INSTANCE "ClrInstanceID:u16 "
#define METHOD "MethodID:x64 ModuleID:x64 MethodStartAddress:x64 MethodSize:u32 MethodToken:x32 " \
    "MethodFlags:x32 "
#define METHOD_NAMES "MethodNamespace:str MethodName:str MethodSignature:str "
#define TERSE_METHOD METHOD "@1 " INSTANCE "@2 ReJITID:x64 "
#define VERBOSE_METHOD METHOD METHOD_NAMES "@1 " INSTANCE "@2 ReJITID:x64 "
#define IL_MAP "MethodID:x64 ReJITID:x64 MethodExtent:u8 CountOfMapEntries:u16 " \
    "ILOffsets[CountOfMapEntries]:i32 NativeOffsets[CountOfMapEntries]:u32 " INSTANCE "@1 " \
    "ILVersionID:x64 "
#define MODULE_FILES "ModuleFlags:x32 Reserved1:u32 ModuleILPath:str ModuleNativePath:str @1 " \
    INSTANCE
#define MODULE "ModuleID:x64 AssemblyID:x64 " MODULE_FILES "@2 ManagedPdbSignature:guid " \
    "ManagedPdbAge:u32 ManagedPdbBuildPath:str NativePdbSignature:guid NativePdbAge:u32 " \
    "NativePdbBuildPath:str @3 NativeBuildID:str "
#define DOMAIN_MODULE "ModuleID:x64 AssemblyID:x64 AppDomainID:x64 " MODULE_FILES
#define MODULE_RANGE INSTANCE "ModuleID:x64 RangeBegin:x32 RangeSize:u32 RangeType:u8 "
#define ASSEMBLY "AssemblyID:x64 AppDomainID:x64 BindingID:x64 AssemblyFlags:x32 " \
    "FullyQualifiedAssemblyName:str " INSTANCE
#define DOMAIN "AppDomainID:x64 AppDomainFlags:x32 AppDomainName:str @1 AppDomainIndex:u32 " \
    INSTANCE
#define THREAD "ManagedThreadID:x64 AppDomainID:x64 Flags:x32 ManagedThreadIndex:u32 " \
    "OSThreadID:u32 " INSTANCE
#define RUNTIME INSTANCE "Sku:u16 BclMajorVersion:u16 BclMinorVersion:u16 BclBuildNumber:u16 " \
    "BclQfeNumber:u16 VMMajorVersion:u16 VMMinorVersion:u16 VMBuildNumber:u16 VMQfeNumber:u16 " \
    "StartupFlags:x32 StartupMode:u8 CommandLine:str ComObjectGuid:guid RuntimeDllPath:str "
#define CHECKPOINT INSTANCE "Name:str Timestamp:i64 "
#define BULK "Index:u32 Count:u32 " INSTANCE "Values[Count]:{ "
#define SAMPLED_OBJECT "Address:ptr TypeID:ptr ObjectCountForTypeSample:u32 " \
    "TotalSizeForTypeSample:u64 " INSTANCE
#define IO_THREADS "IOThreadCount:u32 RetiredIOThreads:u32 @1 " INSTANCE
#define WORKERS "ActiveWorkerThreadCount:u32 RetiredWorkerThreadCount:u32 " INSTANCE
#define OVERLAPPED "NativeOverlapped:ptr Overlapped:ptr "
#define INTEROP_METHOD "ManagedInteropMethodToken:x32 ManagedInteropMethodNamespace:str " \
    "ManagedInteropMethodName:str ManagedInteropMethodSignature:str "
#define COMPILED "MethodBeingCompiledNamespace:str MethodBeingCompiledName:str " \
    "MethodBeingCompiledNameSignature:str "
#define INLINING COMPILED "InlinerNamespace:str InlinerName:str InlinerNameSignature:str " \
    "InlineeNamespace:str InlineeName:str InlineeNameSignature:str "
#define TAIL_CALL COMPILED "CallerNamespace:str CallerName:str CallerNameSignature:str " \
    "CalleeNamespace:str CalleeName:str CalleeNameSignature:str TailPrefix:bool "
#define HANDLER "EntryEIP:x64 MethodID:x64 MethodName:str " INSTANCE
#define BINDING INSTANCE "AssemblyName:str AssemblyPath:str RequestingAssembly:str " \
    "AssemblyLoadContext:str RequestingAssemblyLoadContext:str "
#define BOUND "ResultAssemblyName:str ResultAssemblyPath:str "

const struct schema runtime_schemas[] = {
    {1, "GC/Start", "Count:u32 Reason:u32 ", 0},
    {1, "GC/Start", "Count:u32 Depth:u32 Reason:u32 Type:u32 " INSTANCE "@2 "
     "ClientSequenceNumber:u64 ", 1},
    {2, "GC/Stop", "Count:u32 Depth:u16 ", 0},
    {2, "GC/Stop", "Count:u32 Depth:u32 " INSTANCE, 1},
    {3, "GC/RestartEEStop", "@1 " INSTANCE, 0},
    {4, "GC/HeapStats", "GenerationSize0:u64 TotalPromotedSize0:u64 GenerationSize1:u64 "
     "TotalPromotedSize1:u64 GenerationSize2:u64 TotalPromotedSize2:u64 GenerationSize3:u64 "
     "TotalPromotedSize3:u64 FinalizationPromotedSize:u64 FinalizationPromotedCount:u64 "
     "PinnedObjectCount:u32 SinkBlockCount:u32 GCHandleCount:u32 @1 " INSTANCE "@2 "
     "GenerationSize4:u64 TotalPromotedSize4:u64 ", 0},
    {5, "GC/CreateSegment", "Address:x64 Size:u64 Type:u32 @1 " INSTANCE, 0},
    {6, "GC/FreeSegment", "Address:x64 @1 " INSTANCE, 0},
    {7, "GC/RestartEEStart", "@1 " INSTANCE, 0},
    {8, "GC/SuspendEEStop", "@1 " INSTANCE, 0},
    {9, "GC/SuspendEEStart", "Reason:u16 ", 0},
    {9, "GC/SuspendEEStart", "Reason:u32 Count:u32 " INSTANCE, 1},
    {10, "GC/AllocationTick", "AllocationAmount:u32 AllocationKind:u32 @1 " INSTANCE "@2 "
     "AllocationAmount64:u64 TypeID:ptr TypeName:str HeapIndex:u32 @3 Address:ptr @4 "
     "ObjectSize:u64 ", 0},
    {11, "GC/CreateConcurrentThread", "@1 " INSTANCE, 0},
    {12, "GC/TerminateConcurrentThread", "@1 " INSTANCE, 0},
    {13, "GC/FinalizersStop", "Count:u32 @1 " INSTANCE, 0},
    {14, "GC/FinalizersStart", "@1 " INSTANCE, 0},
    {15, "Type/BulkType", "Count:u32 " INSTANCE "Values[Count]:{ TypeID:x64 ModuleID:x64 "
     "TypeNameID:x32 Flags:x32 CorElementType:u8 Name:str TypeParameterCount:u32 "
     "TypeParameters[TypeParameterCount]:x64 } ", 0},
    {16, "GC/BulkRootEdge", BULK "RootedNodeAddress:ptr GCRootKind:u8 GCRootFlag:x32 "
     "GCRootID:ptr } ", 0},
    {17, "GC/BulkRootConditionalWeakTableElementEdge", BULK "GCKeyNodeID:ptr "
     "GCValueNodeID:ptr GCRootID:ptr } ", 0},
    {18, "GC/BulkNode", BULK "Address:ptr Size:u64 TypeID:x64 EdgeCount:u64 } ", 0},
    {19, "GC/BulkEdge", BULK "Value:ptr ReferencingFieldID:u32 } ", 0},
    {20, "GC/SampledObjectAllocation", SAMPLED_OBJECT, 0},
    {21, "GC/BulkSurvivingObjectRanges", BULK "RangeBase:ptr RangeLength:u64 } ", 0},
    {22, "GC/BulkMovedObjectRanges", BULK "OldRangeBase:ptr NewRangeBase:ptr RangeLength:u64 "
     "} ", 0},
    {23, "GC/GenerationRange", "Generation:u8 RangeStart:ptr RangeUsedLength:u64 "
     "RangeReservedLength:u64 " INSTANCE, 0},
    {25, "GC/MarkStackRoots", "HeapNum:u32 " INSTANCE, 0},
    {26, "GC/MarkFinalizeQueueRoots", "HeapNum:u32 " INSTANCE, 0},
    {27, "GC/MarkHandles", "HeapNum:u32 " INSTANCE, 0},
    {28, "GC/MarkCards", "HeapNum:u32 " INSTANCE, 0},
    {29, "GC/FinalizeObject", "TypeID:ptr ObjectID:ptr " INSTANCE, 0},
    {30, "GC/SetGCHandle", "HandleID:ptr ObjectID:ptr Kind:u32 Generation:u32 AppDomainID:x64 "
     INSTANCE, 0},
    {31, "GC/DestroyGCHandle", "HandleID:ptr " INSTANCE, 0},
    {32, "GC/SampledObjectAllocation", SAMPLED_OBJECT, 0},
    {33, "GC/PinObjectAtGCTime", "HandleID:ptr ObjectID:ptr ObjectSize:u64 TypeName:str "
     INSTANCE, 0},
    {35, "GC/Triggered", "Reason:u32 " INSTANCE, 0},
    {36, "GC/BulkRootCCW", "Count:u32 " INSTANCE "Values[Count]:{ GCRootID:x64 ObjectID:x64 "
     "TypeID:x64 IUnknown:x64 RefCount:u32 PeggedRefCount:u32 Flags:x32 } ", 0},
    {37, "GC/BulkRCW", "Count:u32 " INSTANCE "Values[Count]:{ ObjectID:x64 TypeID:x64 "
     "IUnknown:x64 VTable:x64 RefCount:u32 Flags:x32 } ", 0},
    {38, "GC/BulkRootStaticVar", "Count:u32 AppDomainID:x64 " INSTANCE "Values[Count]:{ "
     "GCRootID:x64 ObjectID:x64 TypeID:x64 Flags:x32 FieldName:str } ", 0},
    {39, "GC/DynamicEvent", "Name:str DataSize:u32 Data[DataSize]:u8 " INSTANCE, 0},
    {44, "IOThreadCreation/Start", IO_THREADS, 0},
    {45, "IOThreadCreation/Stop", IO_THREADS, 0},
    {46, "IOThreadRetirement/Start", IO_THREADS, 0},
    {47, "IOThreadRetirement/Stop", IO_THREADS, 0},
    {50, "ThreadPoolWorkerThread/Start", WORKERS, 0},
    {51, "ThreadPoolWorkerThread/Stop", WORKERS, 0},
    {52, "ThreadPoolWorkerThreadRetirement/Start", WORKERS, 0},
    {53, "ThreadPoolWorkerThreadRetirement/Stop", WORKERS, 0},
    {54, "ThreadPoolWorkerThreadAdjustment/Sample", "Throughput:f64 " INSTANCE, 0},
    {55, "ThreadPoolWorkerThreadAdjustment/Adjustment", "AverageThroughput:f64 "
     "NewWorkerThreadCount:u32 Reason:u32 " INSTANCE, 0},
    {56, "ThreadPoolWorkerThreadAdjustment/Stats", "Duration:f64 Throughput:f64 "
     "ThreadWave:f64 ThroughputWave:f64 ThroughputErrorEstimate:f64 "
     "AverageThroughputErrorEstimate:f64 ThroughputRatio:f64 Confidence:f64 "
     "NewControlSetting:f64 NewThreadWaveMagnitude:u16 " INSTANCE, 0},
    {57, "ThreadPoolWorkerThread/Wait", WORKERS, 0},
    {58, "YieldProcessorMeasurement", INSTANCE "NsPerYield:f64 EstablishedNsPerYield:f64 ", 0},
    {59, "ThreadPoolMinMaxThreads", "MinWorkerThreads:u16 MaxWorkerThreads:u16 "
     "MinIOCompletionThreads:u16 MaxIOCompletionThreads:u16 " INSTANCE, 0},
    {60, "ThreadPoolWorkingThreadCount/Start", "Count:u32 " INSTANCE, 0},
    {61, "ThreadPool/Enqueue", "WorkID:ptr " INSTANCE, 0},
    {62, "ThreadPool/Dequeue", "WorkID:ptr " INSTANCE, 0},
    {63, "ThreadPool/IOEnqueue", OVERLAPPED "MultiDequeues:bool " INSTANCE, 0},
    {64, "ThreadPool/IODequeue", OVERLAPPED INSTANCE, 0},
    {65, "ThreadPool/IOPack", OVERLAPPED INSTANCE, 0},
    {70, "Thread/Creating", "ID:ptr " INSTANCE, 0},
    {71, "Thread/Running", "ID:ptr " INSTANCE, 0},
    {72, "Method/MethodDetails", "MethodID:x64 TypeID:x64 MethodToken:x32 "
     "TypeParameterCount:u32 LoaderModuleID:x64 TypeParameters[TypeParameterCount]:x64 ", 0},
    {73, "TypeLoad/Start", "TypeLoadStartID:u32 " INSTANCE, 0},
    {74, "TypeLoad/Stop", "TypeLoadStartID:u32 " INSTANCE "LoadLevel:u16 TypeID:x64 "
     "TypeName:str ", 0},
    {80, "Exception/Start", "@1 ExceptionType:str ExceptionMessage:str ExceptionEIP:ptr "
     "ExceptionHRESULT:x32 ExceptionFlags:u16 " INSTANCE, 0},
    {81, "Contention/Start", "@1 ContentionFlags:u8 " INSTANCE "@2 LockID:ptr "
     "AssociatedObjectID:ptr LockOwnerThreadID:u64 ", 0},
    {83, "AppDomainResourceManagement/MemAllocated", "AppDomainID:x64 Allocated:u64 " INSTANCE, 0},
    {84, "AppDomainResourceManagement/MemSurvived", "AppDomainID:x64 Survived:u64 "
     "ProcessSurvived:u64 " INSTANCE, 0},
    {85, "AppDomainResourceManagement/ThreadCreated", THREAD, 0},
    {86, "AppDomainResourceManagement/ThreadTerminated", "ManagedThreadID:x64 AppDomainID:x64 "
     INSTANCE, 0},
    {87, "AppDomainResourceManagement/DomainEnter", "ManagedThreadID:x64 AppDomainID:x64 "
     INSTANCE, 0},
    {88, "ILStub/StubGenerated", INSTANCE "ModuleID:x64 StubMethodID:x64 StubFlags:x32 "
     INTEROP_METHOD "NativeMethodSignature:str StubMethodSignature:str StubMethodILCode:str ", 0},
    {89, "ILStub/StubCacheHit", INSTANCE "ModuleID:x64 StubMethodID:x64 " INTEROP_METHOD, 0},
    {90, "Contention/LockCreated", "LockID:ptr AssociatedObjectID:ptr " INSTANCE, 0},
    {91, "Contention/Stop", "ContentionFlags:u8 " INSTANCE "@1 DurationNs:f64 ", 0},
    {135, "Method/DCStartCompleteV2", "", 0},
    {136, "Method/DCStopCompleteV2", "", 0},
    {137, "Method/DCStartV2", TERSE_METHOD, 0},
    {138, "Method/DCStopV2", TERSE_METHOD, 0},
    {139, "Method/DCStartVerboseV2", VERBOSE_METHOD, 0},
    {140, "Method/DCStopVerboseV2", VERBOSE_METHOD, 0},
    {141, "Method/Load", TERSE_METHOD, 0},
    {142, "Method/Unload", TERSE_METHOD, 0},
    {143, "Method/LoadVerbose", VERBOSE_METHOD, 0},
    {144, "Method/UnloadVerbose", VERBOSE_METHOD, 0},
    {145, "Method/JittingStarted", "MethodID:x64 ModuleID:x64 MethodToken:x32 "
     "MethodILSize:u32 " METHOD_NAMES "@1 " INSTANCE, 0},
    {146, "Method/MemoryAllocatedForJitCode", "MethodID:x64 ModuleID:x64 "
     "JitHotCodeRequestSize:u64 JitRODataRequestSize:u64 AllocatedSizeForJitCode:u64 "
     "JitAllocFlag:x32 " INSTANCE, 0},
    {149, "Loader/ModuleDCStartV2", MODULE, 0},
    {150, "Loader/ModuleDCStopV2", MODULE, 0},
    {151, "Loader/DomainModuleLoad", DOMAIN_MODULE, 0},
    {152, "Loader/ModuleLoad", MODULE, 0},
    {153, "Loader/ModuleUnload", MODULE, 0},
    {154, "Loader/AssemblyLoad", ASSEMBLY, 1},
    {155, "Loader/AssemblyUnload", ASSEMBLY, 1},
    {156, "Loader/AppDomainLoad", DOMAIN, 0},
    {157, "Loader/AppDomainUnload", DOMAIN, 0},
    {158, "Loader/ModuleRangeLoad", MODULE_RANGE, 0},
    {159, "Method/R2RGetEntryPoint", "MethodID:x64 " METHOD_NAMES "EntryPoint:x64 " INSTANCE, 0},
    {160, "Method/R2RGetEntryPointStart", "MethodID:x64 " INSTANCE, 0},
    {185, "Method/InliningSucceeded", INLINING INSTANCE, 0},
    {187, "Runtime/Start", RUNTIME, 0},
    {188, "Method/TailCallSucceeded", TAIL_CALL "TailCallType:u32 " INSTANCE, 0},
    {190, "Method/ILToNativeMap", IL_MAP, 0},
    {191, "Method/TailCallFailed", TAIL_CALL "FailReason:str " INSTANCE, 0},
    {192, "Method/InliningFailed", INLINING "FailAlways:bool FailReason:str " INSTANCE, 0},
    {200, "GC/IncreaseMemoryPressure", "BytesAllocated:u64 " INSTANCE, 0},
    {201, "GC/DecreaseMemoryPressure", "BytesFreed:u64 " INSTANCE, 0},
    {202, "GC/MarkWithType", "HeapNum:u32 " INSTANCE "Type:u32 Bytes:u64 ", 0},
    {203, "GC/Join", "Heap:u32 JoinTime:u32 JoinType:u32 " INSTANCE "JoinID:u32 ", 2},
    {204, "GC/PerHeapHistory", INSTANCE "FreeListAllocated:size FreeListRejected:size "
     "EndOfSegAllocated:size CondemnedAllocated:size PinnedAllocated:size "
     "PinnedAllocatedAdvance:size RunningFreeListEfficiency:u32 CondemnReasons0:x32 "
     "CondemnReasons1:x32 CompactMechanisms:x32 ExpandMechanisms:x32 HeapIndex:u32 "
     "ExtraGen0Commit:size Count:u32 Values[Count]:{ SizeBefore:size FreeListBefore:size "
     "FreeObjBefore:size SizeAfter:size FreeListAfter:size FreeObjAfter:size In:size "
     "PinnedSurv:size NonePinnedSurv:size NewAllocation:size } ", 3},
    {205, "GC/GlobalHeapHistory", "FinalYoungestDesired:u64 NumHeaps:i32 "
     "CondemnedGeneration:u32 Gen0ReductionCount:u32 Reason:u32 GlobalMechanisms:x32 "
     INSTANCE "PauseMode:u32 MemoryPressure:u32 @3 CondemnReasons0:x32 CondemnReasons1:x32 @4 "
     "Count:u32 Values[Count]:{ Time:u32 } ", 2},
    {206, "GC/GenAwareBegin", "Count:u32 " INSTANCE, 0},
    {207, "GC/GenAwareEnd", "Count:u32 " INSTANCE, 0},
    {208, "GC/LOHCompact", INSTANCE "Count:u16 Values[Count]:{ TimePlan:u32 TimeCompact:u32 "
     "TimeRelocate:u32 TotalRefs:size ZeroRefs:size } ", 0},
    {209, "GC/FitBucketInfo", INSTANCE "BucketKind:u16 TotalSize:u64 Count:u16 "
     "Values[Count]:{ Index:u32 Count:u32 Size:size } ", 0},
    {240, "DebugIPCEvent/Start", "", 0},
    {241, "DebugIPCEvent/Stop", "", 0},
    {242, "DebugExceptionProcessing/Start", "", 0},
    {243, "DebugExceptionProcessing/Stop", "", 0},
    {250, "ExceptionCatch/Start", HANDLER, 0},
    {251, "ExceptionCatch/Stop", "", 0},
    {252, "ExceptionFinally/Start", HANDLER, 0},
    {253, "ExceptionFinally/Stop", "", 0},
    {254, "ExceptionFilter/Start", HANDLER, 0},
    {255, "ExceptionFilter/Stop", "", 0},
    {256, "Exception/Stop", "", 0},
    {260, "CodeSymbols/Start", "ModuleId:x64 TotalChunks:u16 ChunkNumber:u16 ChunkLength:u32 "
     "Chunk[ChunkLength]:u8 " INSTANCE, 0},
    {270, "EventSourceEvent", "EventID:i32 EventName:str EventSourceName:str Payload:str ", 0},
    {280, "TieredCompilation/Settings", INSTANCE "Flags:x32 ", 0},
    {281, "TieredCompilation/Pause", INSTANCE, 0},
    {282, "TieredCompilation/Resume", INSTANCE "NewMethodCount:u32 ", 0},
    {283, "TieredCompilation/BackgroundJitStart", INSTANCE "PendingMethodCount:u32 ", 0},
    {284, "TieredCompilation/BackgroundJitStop", INSTANCE "PendingMethodCount:u32 "
     "JittedMethodCount:u32 ", 0},
    {290, "AssemblyLoader/Start", BINDING, 0},
    {291, "AssemblyLoader/Stop", BINDING "Success:bool " BOUND "Cached:bool ", 0},
    {292, "AssemblyLoader/ResolutionAttempted", INSTANCE "AssemblyName:str Stage:u16 "
     "AssemblyLoadContext:str Result:u16 " BOUND "ErrorMessage:str ", 0},
    {293, "AssemblyLoader/AssemblyLoadContextResolvingHandlerInvoked", INSTANCE
     "AssemblyName:str HandlerName:str AssemblyLoadContext:str " BOUND, 0},
    {294, "AssemblyLoader/AppDomainAssemblyResolveHandlerInvoked", INSTANCE "AssemblyName:str "
     "HandlerName:str " BOUND, 0},
    {295, "AssemblyLoader/AssemblyLoadFromResolveHandlerInvoked", INSTANCE "AssemblyName:str "
     "IsTrackedLoad:bool RequestingAssemblyPath:str ComputedRequestedAssemblyPath:str ", 0},
    {296, "AssemblyLoader/KnownPathProbed", INSTANCE "FilePath:str Source:u16 Result:i32 ", 0},
    {297, "JitInstrumentationData/InstrumentationData", INSTANCE "MethodFlags:x32 "
     "DataSize:u32 MethodID:x64 Data[DataSize]:u8 ", 0},
    {298, "JitInstrumentationDataVerbose/InstrumentationData", INSTANCE "MethodFlags:x32 "
     "DataSize:u32 MethodID:x64 ModuleID:x64 MethodToken:x32 " METHOD_NAMES
     "Data[DataSize]:u8 ", 0},
    {299, "Profiler/Message", INSTANCE "Message:str ", 0},
    {300, "ExecutionCheckpoint/ExecutionCheckpoint", CHECKPOINT, 0},
    {301, "WaitHandleWait/Start", "WaitSource:u8 AssociatedObjectID:ptr " INSTANCE, 0},
    {302, "WaitHandleWait/Stop", INSTANCE, 0},
    {303, "AllocationSampling", "AllocationKind:u32 " INSTANCE "TypeID:ptr TypeName:str "
     "Address:ptr ObjectSize:u64 SampledByteOffset:u64 ", 0},
    {0},
};

const struct schema rundown_schemas[] = {
    {10, "GC/SettingsRundown", "HardLimit:u64 LOHThreshold:u64 PhysicalMemoryConfig:u64 "
     "Gen0MinBudgetConfig:u64 Gen0MaxBudgetConfig:u64 HighMemPercentConfig:u32 "
     "BitSettings:x32 " INSTANCE, 0},
    {141, "Method/DCStart", TERSE_METHOD, 0},
    {142, "Method/DCStop", TERSE_METHOD, 0},
    {143, "Method/DCStartVerbose", VERBOSE_METHOD, 0},
    {144, "Method/DCStopVerbose", VERBOSE_METHOD, 0},
    {145, "Method/DCStartComplete", "@1 " INSTANCE, 0},
    {146, "Method/DCStopComplete", "@1 " INSTANCE, 0},
    {147, "Method/DCStartInit", "@1 " INSTANCE, 0},
    {148, "Method/DCStopInit", "@1 " INSTANCE, 0},
    {149, "Method/ILToNativeMapDCStart", IL_MAP, 0},
    {150, "Method/ILToNativeMapDCStop", IL_MAP, 0},
    {151, "Loader/DomainModuleDCStart", DOMAIN_MODULE, 0},
    {152, "Loader/DomainModuleDCStop", DOMAIN_MODULE, 0},
    {153, "Loader/ModuleDCStart", MODULE, 0},
    {154, "Loader/ModuleDCStop", MODULE, 0},
    {155, "Loader/AssemblyDCStart", ASSEMBLY, 1},
    {156, "Loader/AssemblyDCStop", ASSEMBLY, 1},
    {157, "Loader/AppDomainDCStart", DOMAIN, 0},
    {158, "Loader/AppDomainDCStop", DOMAIN, 0},
    {159, "Loader/ThreadDCStop", THREAD, 0},
    {160, "Loader/ModuleRangeDCStart", MODULE_RANGE, 0},
    {161, "Loader/ModuleRangeDCStop", MODULE_RANGE, 0},
    {187, "Runtime/Start", RUNTIME, 0},
    {280, "TieredCompilationRundown/SettingsDCStart", INSTANCE "Flags:x32 ", 0},
    {300, "ExecutionCheckpointRundown/ExecutionCheckpointDCEnd", CHECKPOINT, 0},
    {0},
};

const struct schema private_schemas[] = {
    {199, "GC/PinPlugAtGCTime", "PlugStart:ptr PlugEnd:ptr GapBeforeSize:size " INSTANCE, 0},
    {0},
};

// Type is 0 if the stack walk failed, 1 outside managed code and 2 inside it.
const struct schema sampler_schemas[] = {
    {0, "Thread/Sample", "Type:u32 ", 0},
    {0},
};
// clang-format on
