"""drf.py DATABASE PORT: 50 books on Django REST framework, by cursor at /books/ and by offset at /stock/.

It also fills the table `books` of DATABASE, for Datasette.
"""

import json
import sys

import django
import waitress
from django.conf import settings
from django.core.wsgi import get_wsgi_application

settings.configure(
    SECRET_KEY="none",
    ROOT_URLCONF=__name__,
    ALLOWED_HOSTS=["127.0.0.1"],
    DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": sys.argv[1], "CONN_MAX_AGE": None}},
    REST_FRAMEWORK={
        "UNAUTHENTICATED_USER": None,
        "DEFAULT_AUTHENTICATION_CLASSES": [],
        "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
    },
)
django.setup()


def routes():
    # These can be imported only once Django is set up.
    from django.db import connection, models
    from django_filters.rest_framework import DjangoFilterBackend
    from rest_framework import filters, pagination, routers, serializers, viewsets

    meta = type("Meta", (), {"app_label": "shop", "db_table": "books"})
    columns = {"title": models.TextField(), "tags": models.TextField(), "price": models.IntegerField()}
    columns["year"] = models.IntegerField(null=True)
    book = type("Book", (models.Model,), {"__module__": __name__, "Meta": meta, **columns})
    with connection.schema_editor() as editor:
        editor.create_model(book)
    book.objects.bulk_create(
        book(
            title=["Salt Roads", "Moth Hour", "Tin Harbour"][at % 3],
            tags=json.dumps([["sea"], ["sea", "sea"], ["night", "sea"], []][at % 4]),
            price=[10, 2, 10, 35, 7][at % 5],
            year=[1990, 2004, None, 2004, 2011, 1987, None][at % 7],
        )
        for at in range(50)
    )

    meta = type("Meta", (), {"model": book, "fields": "__all__"})
    view = {
        "queryset": book.objects.all(),
        "serializer_class": type("Books", (serializers.ModelSerializer,), {"Meta": meta}),
        "filter_backends": [DjangoFilterBackend, filters.SearchFilter, filters.OrderingFilter],
        "filterset_fields": {"price": ["exact", "gte", "lt"], "year": ["isnull"]},
        "search_fields": ["title"],
        "ordering_fields": ["title", "price", "year"],
        "ordering": ["id"],
    }
    pagers = {
        "books": type("Cursor", (pagination.CursorPagination,), {"page_size": 20, "page_size_query_param": "size"}),
        "stock": type("Offset", (pagination.LimitOffsetPagination,), {"default_limit": 20}),
    }
    router = routers.SimpleRouter()
    for path, pager in pagers.items():
        router.register(path, type(path, (viewsets.ReadOnlyModelViewSet,), {**view, "pagination_class": pager}), path)
    return router.urls


urlpatterns = routes()
waitress.serve(get_wsgi_application(), host="127.0.0.1", port=int(sys.argv[2]))
