"""What a CustomResourceDefinition says about the status of its objects."""

from webhook.languages.health.fields import maps
from webhook.meta.objects import Json, api_version_of, dig


def declares_status(crd: Json, obj: Json) -> bool:
    """Whether the CRD gives the object's version a status. True if it does not list that version.

    The subresource alone does not tell: Argo CD's Application and Velero's Backup have a status without it.
    """
    name = api_version_of(obj)
    version = next((version for version in maps(crd, "spec", "versions") if version.get("name") == name), None)
    return (
        version is None
        or dig(version, "subresources", "status") is not None
        or dig(version, "schema", "openAPIV3Schema", "properties", "status") is not None
    )
