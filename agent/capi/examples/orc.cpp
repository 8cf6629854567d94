// Tells profilers about the code of LLVM's ORC JIT. It runs the function `run` of a file of IR.
//
//   c++ orc.cpp -I$(llvm-config-14 --includedir) $(llvm-config-14 --ldflags --libs) $(pkg-config --cflags --libs jitproof) -o orc
//   JITPROOF_EMIT=jitdump perf record -k mono -o raw.data ./orc orc.ll
//   perf inject --jit -i raw.data -o perf.data && perf report

#include <jitproof.h>
#include <llvm-c/Core.h>
#include <llvm-c/IRReader.h>
#include <llvm-c/LLJIT.h>
#include <llvm-c/OrcEE.h>
#include <llvm/ExecutionEngine/JITEventListener.h>

#include <cstdio>
#include <map>

// The glue starts here. The linking layer makes these calls under a lock of its own.
struct Announcer : llvm::JITEventListener {
    jitproof_agent *agent;
    std::map<ObjectKey, jitproof_elf *> objects;
    Announcer() { jitproof_open(nullptr, &agent); }
    ~Announcer() override { jitproof_close(agent); }
    void notifyObjectLoaded(ObjectKey key, const llvm::object::ObjectFile &object,
                            const llvm::RuntimeDyld::LoadedObjectInfo &info) override {
        std::vector<jitproof_section> placed;
        for (const auto &section : object.sections())
            if (uint64_t address = info.getSectionLoadAddress(section))
                placed.push_back({section.getIndex(), address, (const void *)address, section.getSize()});
        llvm::StringRef bytes = object.getData();
        jitproof_load_elf(agent, bytes.data(), bytes.size(), placed.data(), placed.size(), &objects[key]);
    }
    void notifyFreeingObject(ObjectKey key) override { jitproof_free_elf(agent, objects[key]), objects.erase(key); }
};
// The glue ends here, but for the line that registers it.

// The rest is any ORC program. LLVM's C interface keeps it quick to compile.
static LLVMOrcObjectLayerRef linking_layer(void *announcer, LLVMOrcExecutionSessionRef session, const char *) {
    LLVMOrcObjectLayerRef layer = LLVMOrcCreateRTDyldObjectLinkingLayerWithSectionMemoryManager(session);
    LLVMOrcRTDyldObjectLinkingLayerRegisterJITEventListener(layer, llvm::wrap((Announcer *)announcer));
    return layer;
}

static void check(const char *failure) {
    if (failure) std::fprintf(stderr, "orc: %s\n", failure), std::exit(1);
}

static void check(LLVMErrorRef error) { check(error ? LLVMGetErrorMessage(error) : nullptr); }

int main(int argc, char **argv) {
    if (argc != 2) check("give it one file of LLVM IR");
    LLVMInitializeNativeTarget();
    LLVMInitializeNativeAsmPrinter();
    Announcer announcer;
    LLVMOrcLLJITBuilderRef builder = LLVMOrcCreateLLJITBuilder();
    LLVMOrcLLJITBuilderSetObjectLinkingLayerCreator(builder, linking_layer, &announcer);
    LLVMOrcLLJITRef jit;
    check(LLVMOrcCreateLLJIT(&jit, builder));

    LLVMOrcThreadSafeContextRef context = LLVMOrcCreateNewThreadSafeContext();
    LLVMMemoryBufferRef text;
    LLVMModuleRef module;
    char *failure;
    if (LLVMCreateMemoryBufferWithContentsOfFile(argv[1], &text, &failure)) check(failure);
    if (LLVMParseIRInContext(LLVMOrcThreadSafeContextGetContext(context), text, &module, &failure)) check(failure);
    LLVMOrcThreadSafeModuleRef shared = LLVMOrcCreateNewThreadSafeModule(module, context);
    LLVMOrcDisposeThreadSafeContext(context);
    check(LLVMOrcLLJITAddLLVMIRModule(jit, LLVMOrcLLJITGetMainJITDylib(jit), shared));

    LLVMOrcExecutorAddress run;
    check(LLVMOrcLLJITLookup(jit, &run, "run"));
    ((void (*)(uint64_t))run)(300000000);
    check(LLVMOrcDisposeLLJIT(jit));
}
