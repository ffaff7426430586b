// SPDX-License-Identifier: BSD-3-Clause
//! Every guard, with what it makes sure of.

guards! {
    // Registers
    /// The kernel cannot load a sensitive process's ASID.
    Asid,
    /// It can load only the root of an ordinary process.
    OrdinaryRoot,
    /// A root that a core has loaded is not given back.
    RootUnloaded,
    /// A sensitive thread's exceptions go to the secure vector.
    SecureVector,
    /// It runs with debugging off.
    DebugOff,
    /// It runs with the performance counters off.
    CountersOff,
    /// The cycle counter stops while a core is in the Guardian.
    CyclesStop,
    /// A thread runs with its own keys for pointers.
    OwnKeys,
    /// The kernel does not find them.
    KeysHidden,
    /// A thread runs with its own predicates.
    OwnPredicates,
    /// The kernel does not find them.
    PredicatesHidden,
    /// A core that starts or resumes comes to the Guardian first.
    WakeInStub,
    /// Lockdown takes only a core whose errata have been checked.
    CheckedModel,
    /// It has a rule for each of that core's features.
    KnownFeature,

    // Tables
    /// A leaf reaches none of the frames that the kernel has given up.
    Mappable,
    /// Outside RAM, it reaches only the devices that the platform lists.
    ListedDevice,
    /// It cannot write to a device that is listed only for reading.
    ReadOnlyDevice,
    /// No leaf has the contiguous hint.
    NoHint,
    /// Every frame of a block is checked.
    EveryFrame,
    /// A table is linked in one place.
    OneLink,
    /// A root is loaded only once all of its tree has been checked.
    WholeTree,
    /// An entry is stored within one slot.
    AlignedSlot,
    /// An entry is checked even if it keeps its address.
    Recheck,
    /// A sensitive process's leaves are stored closed.
    StoredClosed,
    /// No leaf of an ordinary process is global.
    NotGlobal,
    /// No leaf of the kernel's reaches EL0.
    NotForEl0,
    /// The entries that lead to the secure vector never change.
    PinnedVector,
    /// The linear map's entry for a frame that was given up never changes.
    LinearProtected,
    /// Each entry of the linear map keeps its frame.
    LinearFixed,
    /// `g_set_pt` touches only tables.
    EntryInTable,
    /// Taking a frame that was mapped since the last full flush makes another.
    Epoch,
    /// Taking a frame flushes its entry in the linear map.
    TakeFlush,
    /// Closing an entry of a running process flushes it.
    ProcessFlush,
    /// A page gets a new translation only once its old one has left the TLBs.
    BreakBeforeMake,
    /// A core holds the translations of only one root under each ASID.
    OneRootPerAsid,
    /// Where a broadcast can end early, another follows it.
    SecondBroadcast,

    // Frames
    /// Only a frame of the kernel's is taken.
    TakeNormal,
    /// Only a frame that nothing maps is taken.
    TakeUnmapped,
    /// No frame that devices can reach is taken.
    DmaWindow,
    /// A frame that is taken leaves the linear map.
    Hide,
    /// A frame is wiped before it is given back.
    Wipe,
    /// Instruction caches forget a frame that has been open for execution, before it is given back.
    CodeForgotten,
    /// They forget a frame that has been open for writing, before it is next opened for execution.
    CodeOutdated,
    /// A spare frame is wiped before its next use, and before it is given back.
    SpareWipe,
    /// A donation is of a few frames.
    GiftSize,
    /// A donation is taken whole, or not at all.
    WholeGift,
    /// A sealed page is ciphertext.
    Encrypt,
    /// A changed page does not unseal.
    SealTag,
    /// A page unseals only under its own id.
    SealId,
    /// A clear frame is sealed or freed only when no entry reaches it.
    Closed,
    /// The copy of a clear frame is hidden.
    CopyHidden,
    /// A frame that a process can write is not copied.
    CopyFrozen,
    /// A copy overwrites no frame in use.
    CopyTarget,
    /// Neither a table nor a frame of the Guardian's is copied.
    CopySource,
    /// The kernel's buffers lie in its own frames.
    KernelBuffer,
    /// Each page of such a buffer is checked by itself.
    BufferEnd,

    // The ledger
    /// An entry opens only on the contents that the process expects.
    PageId,
    /// A frame of the kernel's stands in only for a page that was never written.
    FirstTouch,
    /// Fresh anonymous memory holds zeros.
    ZeroFill,
    /// A public page is no clear frame.
    PublicFrame,
    /// A frame that is open for writing has no other open entry.
    SoleWriter,
    /// A fork closes the parent's writable entries.
    ForkFreeze,
    /// The pages of an evicted node do not pass for untouched.
    EvictedNode,

    // Objects
    /// A shared frame stays dirty until its last entry has closed.
    LastClose,
    /// Opening an object's page puts its copies out of date, even for a reader.
    ReaderId,
    /// A frame becomes shared only while no private page has it open.
    SharedAlone,
    /// No page opens once its object has begun to end.
    ObjectEnded,
    /// A name makes an object once.
    NameOnce,
    /// An object's page is discarded only if a member asked for that.
    PunchAsked,
    /// It is discarded only while no member has it open.
    PunchClosed,
    /// `MADV_REMOVE` succeeds only once all of its pages have been discarded.
    PunchWhole,

    // Grants
    /// The kernel reads only what the call grants.
    ReadGrant,
    /// It writes only what the call grants.
    WriteGrant,
    /// It changes a futex word only as the call asks.
    FutexGrant,
    /// Grants end with their call.
    Revoke,
    /// A field that the program acts on gets only a value that it may have.
    Field,
    /// The parts of a structure that Linux does not use read as zeros.
    Blank,
    /// A length exceeds its buffer only where Linux's would.
    CutLength,
    /// A word that sizes a buffer grows only with an error that says so.
    SameSize,
    /// An event's data is what the program registered.
    EpollToken,
    /// An event comes from the set that the program waits on.
    EpollSet,
    /// No event comes from a registration that the program removed.
    EpollRemoval,
    /// A thread's id is cleared only once it cannot run again.
    AskedToExit,
    /// Clearing it ends the thread's grants.
    ExitOnce,
    /// The kernel gets only the arguments that a call has.
    OwnArguments,
    /// It learns the page of a fault, not its address.
    FaultPage,
    /// It learns the page that the Guardian needs, not the address.
    NeedPage,

    // Control flow
    /// A thread that runs or has ended cannot be resumed.
    Resumable,
    /// A signal enters only a handler that the program set.
    HasHandler,
    /// A blocked signal enters none.
    NotBlocked,
    /// A fault signal follows a fault.
    RealFault,
    /// It is the signal for that fault.
    FaultKind,
    /// A fault that has been served justifies no signal.
    FaultOnce,
    /// Its address is the Guardian's.
    FaultAddress,
    /// A signal that is sent names no address in the process.
    SenderAddress,
    /// A signal frame stays within the alternate stack.
    StackOverrun,
    /// A timer's signal carries only a value that the program gave.
    EventValue,
    /// So does a record that is read from a signalfd.
    SignalRecord,
    /// Only a seccomp filter of the program's own can leave a call without a result.
    OwnFilter,
    /// A child is made only for a thread that asked for one.
    Ticket,
    /// That thread gets one child.
    OneChild,
    /// The child shares memory only if the thread asked for that.
    ChildKind,
    /// A parent is told of a child that exists, by an id that is possible.
    ChildId,
    /// It is not told of failure once the child has run.
    StartedChild,
    /// Once it is told of failure, the child never runs.
    DeniedChild,
    /// Once it has its stack back, the child never runs.
    VforkChild,

    // Runtimes
    /// No handler is entered from the runtime.
    HeldSignal,
    /// One thread at a time borrows the runtime's stack.
    OneBorrower,
    /// A call that the runtime says was interrupted fails with `EINTR`, or is made again.
    OnlyInterrupted,
    /// The kernel sends the runtime to its recovery only for a page that may be missing.
    RealRecovery,
    /// A parent does not get its stack back from a child that is in the runtime.
    VforkVisit,
    /// A process does not end with one thread while another is in the runtime.
    AwaitVisitors,
    /// A runtime learns only of the threads of its own instance.
    OwnInstance,
    /// Only an application's instance is joined.
    JoinApplication,
    /// A process starts with a word in `x5` if it has joined an instance, and only then.
    JoinWord,

    // Results
    /// New memory lies where the process asked, and over none that it keeps.
    Placement,
    /// New memory starts at a page.
    Aligned,
    /// The kernel places nothing just below a stack.
    StackGap,
    /// It places nothing where the first stack may grow.
    StackReserve,
    /// It places nothing where null pointers lead.
    NullGap,
    /// The first stack lies far above the program.
    HighStack,
    /// The parts of a new process do not overlap.
    FirstLayout,
    /// The break moves where the process asked, or stays.
    BreakAsAsked,
    /// `brk` never gives an error.
    BreakError,
    /// A call that is cut short has changed no more than it asked to.
    CutWithin,
    /// A segment is said to be no larger than its attachment.
    SegmentSize,
    /// A result lies in the range of its call.
    ResultRange,
    /// So does a descriptor that a call writes.
    DescriptorRange,
    /// A new descriptor is none that the process holds and the Guardian follows.
    NewDescriptor,
    /// What a program reads from a random device is the Guardian's.
    OwnRandom,
    /// What it reads from a file that its runtime has claimed is the runtime's.
    ClaimedFile,
    /// What a call has written, by its result, holds nothing of the program's old data.
    OutputWritten,
    /// Every event that is counted was written.
    EventsWritten,
    /// A string that the kernel writes ends.
    FinalNul,
    /// Directory entries and control messages fill their length exactly.
    WholeEntries,
    /// A priority-inheriting lock is taken only when it is free.
    LockFree,
    /// `sigtimedwait` gives a signal of its set.
    AwaitedSignal,
    /// The kernel cannot fail a call that programs do not check.
    CannotFail,
    /// A bad block is the kernel's fault, and not the program's.
    BlockBlame,
    /// `execve` returns only to fail.
    ExecFails,

    // Images
    /// With an owner's list, only its signers' images are read.
    ListedSigner,
    /// The signature matches the manifest.
    Signature,
    /// The page key opens only under the manifest and the policy that it was wrapped for.
    BoundKey,
    /// The manifest points only into the image.
    WellFormed,
    /// A confined program makes only the calls that it may.
    Policy,
    /// A page matches its digest.
    PageDigest,
    /// The digests match the manifest.
    MerkleRoot,
    /// A digest that is not in the header comes from the very page that holds it, unwritten.
    DigestPage,

    // Sealing keys, counters and versions
    /// Only an image that asks for them gets reports, keys and counters.
    AttestFlag,
    /// A program gets no report that vouches for a volume or asks for secrets. Only a runtime does.
    RuntimeReport,
    /// An image gets no key of a later version.
    KeyVersion,
    /// It gets no key of another image or signer.
    KeyOwner,
    /// A counter advances only from the value that the program read.
    CounterStep,
    /// One signer gets only a share of the counters.
    CounterShare,
    /// A retired version does not start.
    RetiredStart,
    /// One that is still running gets nothing.
    RetiredRunning,
    /// An image retires no version after its own.
    RetireOwn,

    // Development images
    /// A development image gets no sealing key or counter of a production image.
    DevelopmentKeys,
    /// It retires no production image.
    DevelopmentVersions,
    /// Its counters take nothing of its signer's share.
    DevelopmentShare,
    /// Its reports do not pass for a production image's.
    DevelopmentReport,
    /// The kernel reads, sets and watches the registers of no other image's threads.
    DebugThread,
    /// It gets no other image's pages in clear text.
    RevealPage,

    // Blurring
    /// A thread runs only with all of its window open.
    WindowOpen,
    /// The kernel closes no page in the window of a running thread.
    WindowPinned,
    /// A thread that is interrupted too often is stopped.
    InterruptRate,

    // Cores at once
    /// A frame's record changes under that frame's lock.
    FrameLock,
    /// An ordinary tree changes under that tree's lock.
    TreeLock,
    /// A walk of the kernel's tables notices that one was unlinked meanwhile.
    KernelWalk,
    /// RAM is wiped for a reset only while no other core is in the Guardian or a sensitive thread.
    LoneShutdown,
    /// A panic wipes RAM.
    PanicWipe,
}
