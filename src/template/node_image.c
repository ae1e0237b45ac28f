/* The ways in which a node names its image. Microsoft says only that ImageId wins. */
#include "template/template.h"

static const char *const KEYS[] = {"ImageId", "ImageName", "Image", "ImageUrl", "Azure.Publisher"};

/* NULL unless it has some. */
static char *text_at(const Block *node, const char *key)
{
    const Attribute *attribute = block_attribute(node, key);
    g_autofree char *text = attribute ? datum_text(attribute->value) : NULL;

    return text && *g_strstrip(text) ? g_steal_pointer(&text) : NULL;
}

const Attribute *node_image_attribute(const Block *node)
{
    const Attribute *first = NULL;

    for (size_t i = 0; i < G_N_ELEMENTS(KEYS); i++) {
        const Attribute *attribute = block_attribute(node, KEYS[i]);
        g_autofree char *text = text_at(node, KEYS[i]);

        if (text || (attribute && attribute->problem))
            return attribute;
        first = first ? first : attribute;
    }
    return first;
}

char *node_image(const Block *node)
{
    const Attribute *attribute = node_image_attribute(node);

    if (!attribute || attribute != block_attribute(node, "Azure.Publisher"))
        return attribute ? text_at(node, attribute->key) : NULL;

    g_autofree char *publisher = text_at(node, "Azure.Publisher");
    g_autofree char *offer = text_at(node, "Azure.Offer");
    g_autofree char *sku = text_at(node, "Azure.Sku");
    g_autofree char *version = text_at(node, "Azure.ImageVersion");

    if (!publisher || !offer || !sku)
        return NULL;
    return g_strjoin(":", publisher, offer, sku, version ? version : "latest", NULL);
}
