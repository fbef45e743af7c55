// Opens modules, and passes texts between the runtime and a plug-in.
#include "agent/plugins/services_module.h"

#include "agent/clr/info.h"
#include "base/unicode.h"

struct module_facts {
    uintptr_t base;
    clr_id assembly;
    uint32_t flags;
};

static enum dnprof_result ask(clr_id module, struct module_facts *facts)
{
    uint32_t length;
    return services_result(clr_get_module_info2(clr_info, module, &facts->base, 0, &length, NULL,
                                                &facts->assembly, &facts->flags));
}

enum dnprof_result services_module_open(struct services_module *module, clr_id id)
{
    module->emitted = NULL;
    struct module_facts facts = {0};
    enum dnprof_result result = ask(id, &facts);
    if (result != DNPROF_OK) {
        return result;
    }
    module->assembly = facts.assembly;
    if (facts.flags & CLR_MODULE_DYNAMIC) {
        module->emitted = clr_open_emitted_metadata(id);
        return module->emitted ? DNPROF_OK : DNPROF_NOT_READY;
    }
    // The runtime has checked the image, so its headers bound it.
    enum pe_layout layout =
        facts.flags & CLR_MODULE_FLAT_LAYOUT ? PE_LAYOUT_FILE : PE_LAYOUT_LOADED;
    struct error ignored;
    return facts.base &&
                   pe_image_parse(&module->image, (const void *)facts.base, UINT32_MAX, layout,
                                  &ignored) &&
                   metadata_parse(&module->metadata, pe_image_metadata(&module->image), &ignored)
               ? DNPROF_OK
               : DNPROF_NOT_READY;
}

void services_module_close(struct services_module *module)
{
    if (module->emitted) {
        clr_release(module->emitted);
    }
}

enum dnprof_result service_module_info(const struct dnprof_host *host, uintptr_t module,
                                       struct dnprof_module_info *info)
{
    if (!services_allow(host, MAY_USE_IDS)) {
        return DNPROF_WRONG_CONTEXT;
    }
    struct module_facts facts = {0};
    enum dnprof_result result = ask(module, &facts);
    struct dnprof_module_info whole = {
        .is_collectible = (facts.flags & CLR_MODULE_COLLECTIBLE) != 0,
        .is_emitted = (facts.flags & CLR_MODULE_DYNAMIC) != 0,
        .assembly = facts.assembly,
    };
    return result == DNPROF_OK ? services_give(info, &whole, sizeof whole) : result;
}

void services_text_append(struct buffer *out, const struct services_text *text)
{
    size_t count = 0;
    while (text->units[count]) {
        count++;
    }
    utf16_to_utf8(out, text->units, count);
}

enum dnprof_result services_text_give(const char *text, char *out, size_t capacity)
{
    if (!out || !capacity) {
        return DNPROF_INVALID;
    }
    size_t size = strnlen(text, capacity - 1);
    while (size > 0 && (text[size] & 0xc0) == 0x80) {
        size--;
    }
    memcpy(out, text, size);
    out[size] = '\0';
    return text[size] ? DNPROF_TRUNCATED : DNPROF_OK;
}
